add_library(posix_aio_method INTERFACE)
target_include_directories(posix_aio_method INTERFACE ..)
target_link_libraries(posix_aio_method INTERFACE pageio::pageio)

add_executable(check-posix-aio check.cpp)
target_link_libraries(check-posix-aio PRIVATE posix_aio_method pageio::testing)
add_test(NAME example.posix_aio_method COMMAND check-posix-aio ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(example.posix_aio_method PROPERTIES TIMEOUT 60)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")  # It crashes on the threads that glibc starts for AIO.
  set_tests_properties(example.posix_aio_method PROPERTIES DISABLED ON)
endif()
