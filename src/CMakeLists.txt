find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PAGEIO_ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
pkg_check_modules(PAGEIO_URING REQUIRED IMPORTED_TARGET GLOBAL liburing>=2.3)

# What the library and the worker executable have in common.
add_library(pageio_common OBJECT
  base/check.cpp
  base/error.cpp
  checksum/checksum.cpp
  checksum/postgres.cpp
  os/channel.cpp
  os/descriptor.cpp
  os/event.cpp
  os/file_io.cpp
  os/fork.cpp
  os/futex.cpp
  os/limits.cpp
  os/memory.cpp
  ../workers/roster.cpp
  ../workers/work_queue.cpp
  ../workers/worker_loop.cpp)
target_include_directories(pageio_common PUBLIC ../include . ..)
target_link_libraries(pageio_common PUBLIC PkgConfig::PAGEIO_ISAL Threads::Threads)
# The checksum loop must be vectorised, whatever the build type.
set_source_files_properties(checksum/postgres.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_library(pageio
  $<TARGET_OBJECTS:pageio_common>
  async/checkpoint.cpp
  async/crew.cpp
  async/page_operation.cpp
  async/stream_operation.cpp
  io/batch.cpp
  io/io.cpp
  io/latency_histogram.cpp
  io/methods/cache_guess.cpp
  io/methods/io_uring.cpp
  io/methods/ring.cpp
  io/methods/sync.cpp
  io/methods/worker/launcher.cpp
  io/methods/worker/supervisor.cpp
  io/methods/worker/worker.cpp
  io/start_method.cpp
  io/transfer.cpp
  os/file.cpp
  os/process.cpp
  pool/buffer_pool.cpp
  pool/file.cpp
  pool/file_table.cpp
  pool/frame_store.cpp
  pool/latch.cpp
  pool/log_gate.cpp
  pool/open_file.cpp
  pool/page.cpp
  pool/page_memory.cpp
  pool/pool.cpp
  pool/pool_files.cpp
  pool/reader.cpp
  pool/replacement.cpp
  pool/write_back.cpp
  pool/write_lane.cpp
  stream/read_plan.cpp
  stream/read_stream.cpp
  stream/source.cpp
  stream/stream.cpp
  tape/read_ahead.cpp
  tape/reel.cpp
  tape/tape.cpp
  tape/tape_buffers.cpp
  tape/tape_deck.cpp
  tape/tape_file.cpp
  tape/write_behind.cpp)
add_library(pageio::pageio ALIAS pageio)
target_compile_features(pageio PUBLIC cxx_std_20)
target_include_directories(pageio PUBLIC ../include)
target_link_libraries(pageio PRIVATE $<BUILD_INTERFACE:pageio_common> PkgConfig::PAGEIO_URING)
set_target_properties(pageio pageio_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
# Without this, position-independent code may not inline one function of ours into another.
target_compile_options(pageio PRIVATE -fno-semantic-interposition)
target_compile_options(pageio_common PRIVATE -fno-semantic-interposition)

add_dependencies(pageio pageio-worker)
set_source_files_properties(io/methods/worker/launcher.cpp PROPERTIES
  COMPILE_DEFINITIONS PAGEIO_BUILT_WORKER_PATH="$<TARGET_FILE:pageio-worker>")

add_library(pageio_testing STATIC
  testing/conformance.cpp
  testing/method_bench.cpp
  testing/simulated_disk.cpp
  testing/simulated_file.cpp
  testing/simulated_request.cpp
  testing/simulated_volume.cpp)
add_library(pageio::testing ALIAS pageio_testing)
target_include_directories(pageio_testing PRIVATE .)
target_link_libraries(pageio_testing PUBLIC pageio)
set_target_properties(pageio_testing PROPERTIES POSITION_INDEPENDENT_CODE ON)

# Header only. The library itself never sees Boost, so it cannot clash with the host's.
find_package(Boost 1.81 QUIET CONFIG)
add_library(pageio_asio INTERFACE)
add_library(pageio::asio ALIAS pageio_asio)
target_link_libraries(pageio_asio INTERFACE pageio Threads::Threads $<TARGET_NAME_IF_EXISTS:Boost::headers>)
