add_executable(pageio-worker main.cpp)
add_executable(pageio::worker ALIAS pageio-worker)
set_target_properties(pageio-worker PROPERTIES EXPORT_NAME worker)
target_link_libraries(pageio-worker PRIVATE pageio_common pageio_os)
# Loading the C++ library would double what each worker costs in memory and in time to start.
target_link_options(pageio-worker PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
