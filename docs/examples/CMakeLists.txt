add_executable(example-scan scan.cpp)
target_link_libraries(example-scan PRIVATE pageio::pageio)
add_test(NAME example.scan COMMAND example-scan ${CMAKE_CURRENT_BINARY_DIR}/orders.dat)
set_tests_properties(example.scan PROPERTIES TIMEOUT 60 PASS_REGULAR_EXPRESSION "^sum 4950\n$")

add_subdirectory(kv)
add_subdirectory(external_sort)
add_subdirectory(page_server)
add_subdirectory(posix_aio_method)
