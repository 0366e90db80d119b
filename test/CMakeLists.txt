find_package(GTest REQUIRED)
include(GoogleTest)
# GCC 13 and later take the result of `code_of(temporary)` for a reference to the temporary.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
endif()

add_executable(faulty-worker support/faulty_worker.cpp)
target_link_libraries(faulty-worker PRIVATE pageio_common pageio_os)
target_compile_definitions(faulty-worker PRIVATE REAL_WORKER="$<TARGET_FILE:pageio-worker>")

add_library(test_support STATIC
  support/files.cpp support/history.cpp support/history_faults.cpp support/request_watch.cpp
  support/rig.cpp support/system.cpp support/system_calls.cpp support/tap.cpp)
target_include_directories(test_support PUBLIC . .. ../src)
target_link_libraries(test_support PUBLIC pageio::pageio posix_aio_method GTest::gtest_main GTest::gmock)
target_compile_definitions(test_support PUBLIC
  FAULTY_WORKER="$<TARGET_FILE:faulty-worker>" REAL_WORKER="$<TARGET_FILE:pageio-worker>")
add_dependencies(test_support faulty-worker)

# A test that takes longer is taken to hang. A whole sweep takes minutes under a sanitizer.
set(test_seconds 60)
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  set(test_seconds 600)
endif()

function(add_tests name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  # Tests spend their time in the library, and compile in half the time like this.
  target_compile_options(${name} PRIVATE -O0)
  # UBSan adds much to that time. It is needed where a part of the library is in headers.
  if(NOT name STREQUAL asio-tests)
    target_compile_options(${name} PRIVATE -fno-sanitize=undefined)
  endif()
  # A worker that a sanitizer ends is simply replaced, so only the report can fail the test.
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${test_seconds}
    FAIL_REGULAR_EXPRESSION "SUMMARY: [A-Za-z]+Sanitizer|: runtime error: ")
endfunction()

add_executable(without-exceptions base/without_exceptions.cpp)
target_link_libraries(without-exceptions PRIVATE pageio::pageio)
target_compile_options(without-exceptions PRIVATE -fno-exceptions -fno-rtti)
add_test(NAME WithoutExceptions COMMAND without-exceptions)

add_tests(library-tests
  base/result_test.cpp
  checksum/checksum_test.cpp
  docs/docs_test.cpp
  file/descriptor_test.cpp
  file/open_test.cpp
  io/io_test.cpp
  io/start_method_test.cpp
  io/worker_test.cpp
  os/limits_test.cpp
  pool/conformance_test.cpp
  pool/invariants_test.cpp
  pool/lifetime_test.cpp
  pool/outside_changes_test.cpp
  pool/prefetch_test.cpp
  pool/warm_restart_test.cpp
  stream/look_ahead_test.cpp
  stream/stream_test.cpp
  support/every_method.cpp
  workers/work_queue_test.cpp)

target_compile_definitions(library-tests PRIVATE
  PROJECT_ROOT="${PROJECT_SOURCE_DIR}" GUIDE="$<TARGET_FILE:example-guide>")
add_dependencies(library-tests example-guide)

add_tests(write-tests
  await/queue_test.cpp
  buffer/latch_test.cpp
  buffer/optimistic_read_test.cpp
  buffer/dead_page_test.cpp
  buffer/page_change_test.cpp
  buffer/replacement_test.cpp
  examples/external_sort_test.cpp
  examples/kv_test.cpp
  file/checksum_record_test.cpp
  file/deleted_test.cpp
  file/double_write_format_test.cpp
  file/double_write_test.cpp
  file/many_files_test.cpp
  file/repair_test.cpp
  file/resize_test.cpp
  pool/destructor_test.cpp
  pool/history_test.cpp
  pool/resize_test.cpp
  pool/stats_test.cpp
  support/every_method.cpp
  tape/tape_test.cpp
  writeback/checkpoint_test.cpp
  writeback/log_test.cpp
  writeback/write_test.cpp)
target_link_libraries(write-tests PRIVATE kv_store pageio::testing)
target_compile_definitions(write-tests PRIVATE
  KV="$<TARGET_FILE:kv>" EXTERNAL_SORT="$<TARGET_FILE:external-sort>"
  STORED="${CMAKE_CURRENT_SOURCE_DIR}/compatibility/stored")
add_dependencies(write-tests kv external-sort)

add_tests(fault-tests
  c_api/c_api_test.cpp
  faults/conformance_test.cpp
  faults/file_system_test.cpp
  faults/host_test.cpp
  faults/host_threads_test.cpp
  faults/memory_test.cpp
  faults/out_of_memory_test.cpp
  faults/resources_test.cpp
  faults/simulated_disk_test.cpp
  faults/start_up_test.cpp
  faults/sweep_test.cpp
  faults/sync_test.cpp
  stream/allocation_test.cpp
  support/allocations.cpp
  support/every_method.cpp)
target_link_libraries(fault-tests PRIVATE kv_store pageio::testing)

add_tests(asio-tests
  await/asio_test.cpp
  await/loop_test.cpp
  await/out_of_memory_test.cpp
  examples/page_server_test.cpp
  support/allocations.cpp)
target_link_libraries(asio-tests PRIVATE pageio::asio)
target_compile_definitions(asio-tests PRIVATE PAGE_SERVER="$<TARGET_FILE:page-server>")
add_dependencies(asio-tests page-server)

add_executable(pageio-stress stress/main.cpp)
target_link_libraries(pageio-stress PRIVATE test_support)

if(TARGET pageio_sqlite)
  find_package(SQLite3 REQUIRED)
  add_tests(sqlite-tests sqlite/cache_test.cpp sqlite/files_test.cpp sqlite/ownership_test.cpp
    sqlite/prediction_test.cpp)
  target_link_libraries(sqlite-tests PRIVATE sqlite_prediction SQLite::SQLite3)
  target_compile_definitions(sqlite-tests PRIVATE
    EXTENSION="$<TARGET_FILE:pageio_sqlite>" PROJECT_ROOT="${PROJECT_SOURCE_DIR}")
  add_dependencies(sqlite-tests pageio_sqlite)
endif()

add_subdirectory(compatibility)
add_subdirectory(sim)

if(PAGEIO_BUILD_TOOLS)
  find_package(nlohmann_json REQUIRED)
  add_tests(aiobench-tests
    aiobench/command_test.cpp
    aiobench/comparison_test.cpp
    aiobench/guide_test.cpp
    aiobench/parser_test.cpp
    aiobench/postgres_18_test.cpp
    aiobench/postgres_test.cpp
    aiobench/replay_test.cpp
    aiobench/report_test.cpp
    aiobench/slips_test.cpp
    aiobench/stored_test.cpp
    aiobench/study_test.cpp
    aiobench/trace_test.cpp
    aiobench/verify_test.cpp
    aiobench/workload_test.cpp)
  target_link_libraries(aiobench-tests PRIVATE aiobench_commands nlohmann_json::nlohmann_json)
  target_compile_definitions(aiobench-tests PRIVATE
    AIOBENCH="$<TARGET_FILE:aiobench>" PROJECT_ROOT="${PROJECT_SOURCE_DIR}")
  add_dependencies(aiobench-tests aiobench)
endif()
