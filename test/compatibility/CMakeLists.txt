# What releases have stored, and the numbers and layouts of the C API. Never change a stored sample.
# By itself, this folder tests an installed pageio, with the examples.
if(NOT TARGET pageio::pageio)
  cmake_minimum_required(VERSION 3.25)
  project(compatibility C CXX)
  find_package(pageio REQUIRED)
  enable_testing()
  add_subdirectory(../../docs/examples examples)
endif()

add_executable(stored-pages stored_pages.cpp)
target_link_libraries(stored-pages PRIVATE pageio::pageio)
target_compile_options(stored-pages PRIVATE -O0)
add_test(NAME compatibility.stored_pages COMMAND stored-pages ${CMAKE_CURRENT_SOURCE_DIR}/stored/0.1)
set_tests_properties(compatibility.stored_pages PROPERTIES TIMEOUT 60)

add_executable(double-write double_write.cpp)
target_link_libraries(double-write PRIVATE pageio::pageio)
target_compile_options(double-write PRIVATE -O0)
foreach(sample double_write_1 double_write_2)
  add_test(NAME compatibility.${sample} COMMAND double-write ${CMAKE_CURRENT_SOURCE_DIR}/stored/${sample})
  set_tests_properties(compatibility.${sample} PROPERTIES
    TIMEOUT 60 PASS_REGULAR_EXPRESSION "^1.3.damaged.2.1.0.\n?$")
endforeach()

add_executable(c-api-1 c_api_1.c)
target_link_libraries(c-api-1 PRIVATE pageio::pageio)
add_test(NAME compatibility.c_api_1 COMMAND c-api-1)
set_tests_properties(compatibility.c_api_1 PROPERTIES TIMEOUT 60)

get_target_property(type pageio::pageio TYPE)
if(type STREQUAL SHARED_LIBRARY)
  set(plug_in pageio::pageio)
elseif(TARGET pageio_shared AND NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)  # Python cannot load that.
  set(plug_in pageio_shared)
endif()
if(plug_in)
  add_test(NAME compatibility.c_api_1_from_python
           COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/c_api_1.py $<TARGET_FILE:${plug_in}>)
  set_tests_properties(compatibility.c_api_1_from_python PROPERTIES TIMEOUT 60)
endif()

if(TARGET kv)
  add_test(NAME compatibility.kv_0_1 COMMAND sh -c "cp \"$0\"/kv* . && \"$1\" scan kv"
           ${CMAKE_CURRENT_SOURCE_DIR}/stored/0.1 $<TARGET_FILE:kv>)
  set_tests_properties(compatibility.kv_0_1 PROPERTIES
    TIMEOUT 60 PASS_REGULAR_EXPRESSION "^apple\tred\nfig\tpurple\npear\tgreen\n$")

  # This store was killed after its commit. It has a double-write file, and no images in its log.
  add_test(NAME compatibility.kv_0_2
           COMMAND sh -c "mkdir -p kv-0.2 && cp \"$0\"/kv* kv-0.2 && \"$1\" --no-images scan kv-0.2/kv"
           ${CMAKE_CURRENT_SOURCE_DIR}/stored/0.2 $<TARGET_FILE:kv>)
  set_tests_properties(compatibility.kv_0_2 PROPERTIES
    TIMEOUT 60 PASS_REGULAR_EXPRESSION "^apple\tred\nfig\tpurple\npear\tgreen\n$")
endif()
