add_executable(pageio-worker main.cpp)
target_link_libraries(pageio-worker PRIVATE pageio_common)
# Loading the C++ library would double what each worker costs in memory and in time to start.
target_link_options(pageio-worker PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
