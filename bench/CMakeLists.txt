find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

# The runner and its workloads, which the tests and the benchmarks use too.
add_library(aiobench_parts STATIC
  aiobench/os/child.cpp
  aiobench/workloads/common/client.cpp
  aiobench/run/data_files.cpp
  aiobench/workloads/lookup.cpp
  aiobench/os/machine.cpp
  aiobench/measure/measurement.cpp
  aiobench/measure/method_tap.cpp
  aiobench/results/result.cpp
  aiobench/formats/write.cpp
  aiobench/os/page_cache.cpp
  aiobench/workloads/raw.cpp
  aiobench/run/runner.cpp
  aiobench/config/parameters.cpp
  aiobench/workloads/spill.cpp
  aiobench/config/sweep.cpp
  aiobench/formats/table.cpp
  aiobench/traces/trace.cpp
  aiobench/base/units.cpp
  aiobench/workloads/common/access_pattern.cpp)
target_include_directories(aiobench_parts PUBLIC .)
target_compile_definitions(aiobench_parts PUBLIC PAGEIO_VERSION="${PROJECT_VERSION}")
target_link_libraries(aiobench_parts
  PUBLIC pageio::asio fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

add_library(aiobench_commands STATIC
  aiobench/advice/doctor.cpp
  aiobench/advice/tune.cpp
  aiobench/cli/command_line.cpp
  aiobench/cli/flags.cpp
  aiobench/report/chart.cpp
  aiobench/report/findings.cpp
  aiobench/report/page.cpp
  aiobench/report/panels.cpp
  aiobench/results/result_set.cpp
  aiobench/study/estimate.cpp
  aiobench/study/journal.cpp
  aiobench/study/studies.cpp
  aiobench/study/study.cpp)
target_link_libraries(aiobench_commands PUBLIC aiobench_parts PRIVATE CLI11::CLI11)

add_executable(aiobench aiobench/main.cpp)
target_link_libraries(aiobench PRIVATE aiobench_commands)

find_package(benchmark QUIET)
if(benchmark_FOUND AND PAGEIO_WITH_IO_URING)
  add_executable(pageio-bench EXCLUDE_FROM_ALL
    micro/checksums.cpp micro/hits.cpp micro/lookups.cpp micro/main.cpp micro/scans.cpp)
  target_include_directories(pageio-bench PRIVATE ../src)  # For the checksum kernels alone.
  target_link_libraries(pageio-bench PRIVATE aiobench_parts benchmark::benchmark CLI11::CLI11)
  # For random_access_file. All of a program's sources must agree on it.
  target_compile_definitions(aiobench_parts PUBLIC BOOST_ASIO_HAS_IO_URING)
  target_link_libraries(aiobench_parts PUBLIC PkgConfig::PAGEIO_URING)
endif()

add_executable(pageio-peers EXCLUDE_FROM_ALL
  peers/fio.cpp peers/main.cpp peers/postgres.cpp peers/readers.cpp
  peers/report.cpp peers/writers.cpp)
target_link_libraries(pageio-peers PRIVATE aiobench_parts CLI11::CLI11)

# Flags and JSON take minutes to optimise, and are never timed.
add_library(lightly_optimised INTERFACE)
target_compile_options(lightly_optimised INTERFACE $<IF:$<CONFIG:Release>,-O1,-O0>)
target_link_libraries(aiobench_parts PRIVATE lightly_optimised)
target_link_libraries(aiobench_commands PRIVATE lightly_optimised)
target_link_libraries(pageio-peers PRIVATE lightly_optimised)
set_source_files_properties(aiobench/workloads/common/client.cpp aiobench/workloads/lookup.cpp aiobench/workloads/spill.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
