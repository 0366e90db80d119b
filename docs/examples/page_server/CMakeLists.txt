add_executable(page-server main.cpp)
target_link_libraries(page-server PRIVATE pageio::asio)
target_compile_options(page-server PRIVATE -O0)  # Asio takes long to optimise.
