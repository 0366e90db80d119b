add_executable(external-sort main.cpp sorter.cpp)
target_link_libraries(external-sort PRIVATE pageio::pageio)
