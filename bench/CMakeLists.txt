find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(Threads REQUIRED)

# The files of aiobench/workloads that define workloads, in the order of the help. Each NAME.cpp
# defines register_NAME, and this list is all that registers it.
set(workload_files seq query replay load update sample lookup mixed spill raw)

list(TRANSFORM workload_files REPLACE ".+" "aiobench/workloads/\\0.cpp" OUTPUT_VARIABLE workload_sources)
list(TRANSFORM workload_files REPLACE ".+" "void register_\\0(Workloads& all)" OUTPUT_VARIABLE register_declarations)
list(TRANSFORM workload_files PREPEND register_ OUTPUT_VARIABLE register_functions)
list(JOIN register_declarations ";\n" register_declarations)
list(JOIN register_functions ", " register_functions)
configure_file(aiobench/workloads/workload_files.hpp.in generated/aiobench/workload_files.hpp @ONLY)

# All that runs while the clock does.
add_library(aiobench_workloads STATIC
  aiobench/base/units.cpp
  aiobench/measure/measurement.cpp
  aiobench/measure/method_tap.cpp
  aiobench/measure/timeline.cpp
  aiobench/measure/timing.cpp
  aiobench/os/page_cache.cpp
  aiobench/workloads/common/access_pattern.cpp
  aiobench/workloads/common/client.cpp
  aiobench/workloads/common/page_contents.cpp
  aiobench/workloads/common/pg18_model.cpp
  aiobench/workloads/common/pool_workload.cpp
  aiobench/workloads/common/rig.cpp
  aiobench/workloads/common/synthetic_table.cpp
  aiobench/workloads/common/zipf.cpp
  aiobench/workloads/registry.cpp
  aiobench/workloads/workload.cpp
  ${workload_sources})
target_include_directories(aiobench_workloads PUBLIC . ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(aiobench_workloads PUBLIC pageio::asio fmt::fmt Threads::Threads)

# The runner, parts of which the other benchmarks use too.
add_library(aiobench_parts STATIC
  aiobench/config/parameters.cpp
  aiobench/config/sweep.cpp
  aiobench/os/child.cpp
  aiobench/os/conditions.cpp
  aiobench/postgres/cluster.cpp
  aiobench/postgres/data_directory.cpp
  aiobench/results/comparison.cpp
  aiobench/results/metrics.cpp
  aiobench/results/result.cpp
  aiobench/results/result_set.cpp
  aiobench/results/spread.cpp
  aiobench/run/data_files.cpp
  aiobench/run/rounds.cpp
  aiobench/run/runner.cpp
  aiobench/traces/blkparse.cpp
  aiobench/traces/column_names.cpp
  aiobench/traces/format.cpp
  aiobench/traces/iolog.cpp
  aiobench/traces/list.cpp
  aiobench/traces/pages.cpp
  aiobench/traces/requests_table.cpp
  aiobench/traces/strace.cpp
  aiobench/traces/trace.cpp)
target_compile_definitions(aiobench_parts PUBLIC PAGEIO_VERSION="${PROJECT_VERSION}")
target_link_libraries(aiobench_parts PUBLIC aiobench_workloads PRIVATE PostgreSQL::PostgreSQL)

add_library(aiobench_commands STATIC
  aiobench/advice/doctor.cpp
  aiobench/advice/race.cpp
  aiobench/advice/tune.cpp
  aiobench/cli/command_line.cpp
  aiobench/cli/flags.cpp
  aiobench/cli/slips.cpp
  aiobench/formats/advice_json.cpp
  aiobench/formats/advice_text.cpp
  aiobench/formats/columns.cpp
  aiobench/formats/csv.cpp
  aiobench/formats/json.cpp
  aiobench/formats/json_record.cpp
  aiobench/formats/miss_curve.cpp
  aiobench/formats/saved_runs.cpp
  aiobench/formats/table.cpp
  aiobench/formats/verification.cpp
  aiobench/formats/write.cpp
  aiobench/misses/misses.cpp
  aiobench/misses/policies.cpp
  aiobench/os/machine.cpp
  aiobench/os/output_file.cpp
  aiobench/report/changes.cpp
  aiobench/report/chart.cpp
  aiobench/report/findings.cpp
  aiobench/report/page.cpp
  aiobench/report/panels.cpp
  aiobench/run/plain_run.cpp
  aiobench/study/studies.cpp
  aiobench/study/study.cpp
  aiobench/verify/targets.cpp
  aiobench/verify/verify.cpp)
target_link_libraries(aiobench_commands
  PUBLIC aiobench_parts PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(aiobench aiobench/main.cpp)
target_link_libraries(aiobench PRIVATE aiobench_commands)

find_package(benchmark QUIET)
if(benchmark_FOUND AND PAGEIO_WITH_IO_URING)
  add_executable(pageio-bench EXCLUDE_FROM_ALL
    features/gaps.cpp features/main.cpp
    micro/checksums.cpp micro/lookups.cpp micro/scans.cpp micro/suite.cpp micro/tree.cpp)
  add_library(bench_features OBJECT EXCLUDE_FROM_ALL
    features/awaiting.cpp features/floor.cpp features/hits.cpp features/looks.cpp
    features/opening.cpp features/reading.cpp features/restarting.cpp features/suite.cpp
    features/tapes.cpp features/upkeep.cpp features/writing.cpp)
  target_link_libraries(bench_features PUBLIC aiobench_parts benchmark::benchmark)
  target_include_directories(pageio-bench PRIVATE ../src)  # For the checksum kernels alone.
  target_link_libraries(pageio-bench PRIVATE bench_features CLI11::CLI11)
  # For random_access_file. All of a program's sources must agree on it.
  target_compile_definitions(aiobench_workloads PUBLIC BOOST_ASIO_HAS_IO_URING)
  target_link_libraries(aiobench_workloads PUBLIC PkgConfig::PAGEIO_URING)
endif()

# Apart from pageio-peers, because these loops are timed and so must be fully optimised.
add_library(peers_threads STATIC EXCLUDE_FROM_ALL
  peers/threads/bench.cpp peers/threads/comparison.cpp peers/threads/fixtures.cpp
  peers/threads/hits.cpp peers/threads/misses.cpp peers/threads/mixed.cpp
  peers/report.cpp peers/trials.cpp)
target_link_libraries(peers_threads PUBLIC aiobench_parts)

add_executable(pageio-peers EXCLUDE_FROM_ALL
  peers/crowd.cpp peers/fio.cpp peers/main.cpp peers/readers.cpp
  peers/contenders.cpp peers/scans/c_lookups.cpp peers/scans/comparison.cpp peers/scans/plain_loops.cpp
  peers/verifiers.cpp peers/writers.cpp)
target_compile_definitions(pageio-peers PRIVATE AIOBENCH="$<TARGET_FILE:aiobench>")
add_dependencies(pageio-peers aiobench)
target_link_libraries(pageio-peers PRIVATE peers_threads CLI11::CLI11 nlohmann_json::nlohmann_json)

# It loads the VFS at run time, as any other program would.
find_package(SQLite3 QUIET)
if(TARGET pageio_sqlite AND SQLite3_FOUND)
  add_library(peers_sqlite STATIC EXCLUDE_FROM_ALL
    peers/sqlite/comparison.cpp peers/sqlite/connection.cpp peers/sqlite/contenders.cpp
    peers/sqlite/databases.cpp peers/sqlite/stopwatch.cpp peers/sqlite/tables.cpp
    peers/sqlite/workloads.cpp)
  target_compile_definitions(peers_sqlite
    PRIVATE PAGEIO_SQLITE_EXTENSION="$<TARGET_FILE:pageio_sqlite>" INTERFACE PAGEIO_PEERS_SQLITE)
  target_link_libraries(peers_sqlite PRIVATE peers_threads SQLite::SQLite3)
  target_link_libraries(pageio-peers PRIVATE peers_sqlite)
  add_dependencies(pageio-peers pageio_sqlite)
endif()

find_package(PkgConfig QUIET)
pkg_check_modules(PAGEIO_FUSE QUIET IMPORTED_TARGET fuse3)
if(PAGEIO_FUSE_FOUND)
  add_executable(pageio-slow-disk EXCLUDE_FROM_ALL slow_disk/server.cpp)
  target_link_libraries(pageio-slow-disk PRIVATE PkgConfig::PAGEIO_FUSE CLI11::CLI11 Threads::Threads)
endif()

# Flags and JSON take minutes to optimise, and are never timed.
add_library(lightly_optimised INTERFACE)
target_compile_options(lightly_optimised INTERFACE $<IF:$<CONFIG:Release>,-O1,-O0>)
target_link_libraries(aiobench_parts PRIVATE lightly_optimised)
target_link_libraries(aiobench_commands PRIVATE lightly_optimised)
target_link_libraries(pageio-peers PRIVATE lightly_optimised)
target_compile_options(aiobench_workloads PRIVATE $<IF:$<CONFIG:Release>,-O3,-O0>)
