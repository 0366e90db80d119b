find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PAGEIO_ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
pkg_check_modules(PAGEIO_URING IMPORTED_TARGET GLOBAL liburing>=2.3)
option(PAGEIO_WITH_IO_URING "Build the io_uring method, which needs liburing" ${PAGEIO_URING_FOUND})

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Without this, position-independent code may not inline one function of ours into another.
add_compile_options(-fno-semantic-interposition)
# In a unity build GCC would reach its limit, and leave even one-line functions as calls.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)

add_library(pageio_os OBJECT
  base/check.cpp
  os/channel.cpp
  os/descriptor.cpp
  os/event.cpp
  os/file.cpp
  os/file_io.cpp
  os/file_lock.cpp
  os/fork.cpp
  os/futex.cpp
  os/huge_pages.cpp
  os/kept_descriptors.cpp
  os/limits.cpp
  os/memory.cpp
  os/page_cache.cpp
  os/thread.cpp)
target_include_directories(pageio_os PUBLIC ../include . ..)

# With pageio_os, what the library and the worker executable have in common.
add_library(pageio_common OBJECT
  base/error.cpp
  checksum/checksum.cpp
  checksum/postgres.cpp
  ../workers/worker_table.cpp
  ../workers/work_queue.cpp
  ../workers/worker_loop.cpp)
target_link_libraries(pageio_common PUBLIC pageio_os PkgConfig::PAGEIO_ISAL Threads::Threads)
# The checksum loop must be vectorised, whatever the build type.
set_source_files_properties(checksum/postgres.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_library(pageio
  $<TARGET_OBJECTS:pageio_common>
  $<TARGET_OBJECTS:pageio_os>
  api/buffer_pool.cpp
  api/completion_queue.cpp
  api/file.cpp
  api/optimistic_read.cpp
  api/page.cpp
  api/read_stream.cpp
  api/tape.cpp
  await/checkpoint_operation.cpp
  await/operation.cpp
  await/page_operation.cpp
  await/stream_operation.cpp
  buffer/file_pages.cpp
  buffer/frame_allocator.cpp
  buffer/frame_resize.cpp
  buffer/frame_store.cpp
  buffer/latch.cpp
  buffer/page_change.cpp
  buffer/page_memory.cpp
  buffer/replacement.cpp
  c_api/boundary.cpp
  c_api/files.cpp
  c_api/operations.cpp
  c_api/pages.cpp
  c_api/pools.cpp
  c_api/stats.cpp
  file/checksum_record.cpp
  file/directory.cpp
  file/double_write/chain.cpp
  file/double_write/double_write.cpp
  file/double_write/file_copies.cpp
  file/double_write/format.cpp
  file/double_write/leftover.cpp
  file/double_write/pipeline.cpp
  file/double_write/pipeline_syncs.cpp
  file/double_write/record.cpp
  file/double_write/record_file.cpp
  file/double_write/repair.cpp
  file/double_write/shared_file.cpp
  file/file_table.cpp
  file/open_file.cpp
  io/batch.cpp
  io/counters.cpp
  io/device.cpp
  io/helpers.cpp
  io/io.cpp
  io/latency_histogram.cpp
  io/methods/cache_guess.cpp
  io/methods/worker/launcher.cpp
  io/methods/worker/supervisor.cpp
  io/methods/worker/worker.cpp
  io/start_method.cpp
  io/transfer.cpp
  os/process.cpp
  os/thread_counter.cpp
  pool/checkpoint.cpp
  pool/outside_changes.cpp
  pool/page_loader.cpp
  pool/pool.cpp
  pool/pool_files.cpp
  pool/prefetch.cpp
  pool/resize.cpp
  pool/warm_restart.cpp
  stream/read_plan.cpp
  stream/source.cpp
  stream/stream.cpp
  tape/read_ahead.cpp
  tape/tape_buffers.cpp
  tape/tape_file.cpp
  tape/tape_impl.cpp
  tape/tape_set_impl.cpp
  tape/write_behind.cpp
  writeback/log_flusher.cpp
  writeback/staging.cpp
  writeback/write_back.cpp
  writeback/write_batch.cpp)
add_library(pageio::pageio ALIAS pageio)
target_compile_features(pageio PUBLIC cxx_std_20)
if(NOT BUILD_SHARED_LIBS)  # For a project that has only C, and so links with the C compiler.
  target_link_libraries(pageio INTERFACE "$<$<LINK_LANGUAGE:C>:stdc++;m>")
endif()
target_include_directories(pageio
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE . ..)
target_link_libraries(pageio PRIVATE PkgConfig::PAGEIO_ISAL Threads::Threads ${CMAKE_DL_LIBS})
if(PAGEIO_WITH_IO_URING)
  target_sources(pageio PRIVATE io/methods/io_uring.cpp io/methods/ring.cpp)
  target_link_libraries(pageio PRIVATE PkgConfig::PAGEIO_URING)
else()
  target_sources(pageio PRIVATE io/methods/no_io_uring.cpp)
endif()

math(EXPR version_number "10000 * ${PROJECT_VERSION_MAJOR} + 100 * ${PROJECT_VERSION_MINOR} + ${PROJECT_VERSION_PATCH}")
target_compile_definitions(pageio PRIVATE PAGEIO_VERSION="${PROJECT_VERSION}" PAGEIO_BUILT_VERSION_NUMBER=${version_number})
add_dependencies(pageio pageio-worker)
set(installed_worker ${CMAKE_INSTALL_FULL_BINDIR}/pageio-worker)
file(RELATIVE_PATH from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${installed_worker})
file(RELATIVE_PATH from_headers ${CMAKE_INSTALL_FULL_INCLUDEDIR}/pageio/detail ${installed_worker})
set_property(SOURCE io/methods/worker/launcher.cpp PROPERTY COMPILE_DEFINITIONS
  PAGEIO_WORKER_FROM_LIBRARY="${from_library}"
  PAGEIO_WORKER_FROM_HEADERS="${from_headers}"
  PAGEIO_BUILT_WORKER_PATH="$<TARGET_FILE:pageio-worker>")

# Other languages load the library at run time, so a static build makes a shared one too.
set(shared pageio)
if(NOT BUILD_SHARED_LIBS)
  set(shared pageio_shared)
  add_library(pageio_shared SHARED $<TARGET_OBJECTS:pageio_os> $<TARGET_OBJECTS:pageio_common> $<TARGET_OBJECTS:pageio>)
  add_dependencies(pageio_shared pageio)
  target_link_libraries(pageio_shared PRIVATE $<TARGET_PROPERTY:pageio,LINK_LIBRARIES>)
  set_target_properties(pageio_shared PROPERTIES OUTPUT_NAME pageio LINKER_LANGUAGE CXX EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PAGEIO_INSTALL}>>)
endif()
# The binary interface may change with each minor version.
set_target_properties(${shared} PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# A plug-in's threads and fork handlers can outlast its pools, so it must never be unloaded.
target_link_options(${shared} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)

add_library(pageio_testing STATIC
  $<$<BOOL:${BUILD_SHARED_LIBS}>:$<TARGET_OBJECTS:pageio_os>>  # A shared pageio hides its own.
  testing/conformance.cpp
  testing/method_bench.cpp
  testing/simulated_disk.cpp
  testing/simulated_file.cpp
  testing/simulated_request.cpp
  testing/simulated_volume.cpp)
add_library(pageio::testing ALIAS pageio_testing)
target_include_directories(pageio_testing PRIVATE .)
target_link_libraries(pageio_testing PUBLIC pageio)
set_target_properties(pageio_testing PROPERTIES EXPORT_NAME testing)
if(NOT PAGEIO_INSTALL)
  set_target_properties(pageio_testing PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# Header only. The library itself never sees Boost, so it cannot clash with the host's.
find_package(Boost 1.81 QUIET CONFIG)
add_library(pageio_asio INTERFACE)
add_library(pageio::asio ALIAS pageio_asio)
target_link_libraries(pageio_asio INTERFACE pageio $<TARGET_NAME_IF_EXISTS:Boost::headers>)
set_target_properties(pageio_asio PROPERTIES EXPORT_NAME asio)
