# The library's own sources, compiled again with the simulation's threads, locks and clock.
foreach(target pageio_os pageio_common pageio pageio_testing)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  # kernel.cpp takes the place of the first five. The others start real threads, need the
  # kernel's, or are not used here.
  list(FILTER sources EXCLUDE REGEX
       "os/(event|futex|huge_pages|page_cache|thread)[.]|c_api|conformance|method_bench|methods/(ring|io_uring|no_io_uring)")
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_library(simulated_${target} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(simulated_${target} PRIVATE simulation_flags)
  list(APPEND simulated_objects $<TARGET_OBJECTS:simulated_${target}>)
endforeach()
target_sources(simulated_pageio PRIVATE ${PROJECT_SOURCE_DIR}/src/io/methods/no_io_uring.cpp)
target_compile_definitions(simulated_pageio PRIVATE
  PAGEIO_WORKER_FROM_LIBRARY="" PAGEIO_WORKER_FROM_HEADERS="" PAGEIO_BUILT_WORKER_PATH="")

add_library(simulation_flags INTERFACE)
target_compile_definitions(simulation_flags INTERFACE PAGEIO_SIMULATION)
# A report names the lines of each thread's last steps. At -O1, GCC takes a moved std::optional for
# uninitialised.
target_compile_options(simulation_flags INTERFACE -O1 -g1 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_include_directories(simulation_flags INTERFACE .. ../.. ../../include ../../src)
target_link_libraries(simulation_flags INTERFACE PkgConfig::PAGEIO_ISAL Threads::Threads ${CMAKE_DL_LIBS})

add_library(simulation STATIC EXCLUDE_FROM_ALL
  ${simulated_objects}
  ../support/files.cpp
  ../support/history.cpp
  ../support/history_faults.cpp
  ../support/request_watch.cpp
  ../support/tap.cpp
  callers.cpp
  callers_awaiting.cpp
  closing.cpp
  histories.cpp
  kernel.cpp
  primitives.cpp
  scenarios.cpp
  scheduler.cpp
  step_log.cpp
  structure_check.cpp
  timed_disk.cpp)
target_link_libraries(simulation PUBLIC simulation_flags)

add_executable(pageio-sim EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(pageio-sim PRIVATE simulation)

# The sanitizers' builds leave these out, to save compiling the library again.
if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
  add_executable(sim-tests scaling_test.cpp scheduler_test.cpp awaiting_test.cpp waiting_test.cpp
    depth_test.cpp writing_test.cpp)
  target_link_libraries(sim-tests PRIVATE simulation GTest::gtest_main GTest::gmock)
  gtest_discover_tests(sim-tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 60)
endif()
