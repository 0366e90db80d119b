add_library(kv_store STATIC check.cpp journal.cpp log.cpp node.cpp route.cpp store.cpp tree.cpp)
target_include_directories(kv_store INTERFACE ..)
target_link_libraries(kv_store PUBLIC pageio::pageio)

add_executable(kv main.cpp)
target_link_libraries(kv PRIVATE kv_store)
