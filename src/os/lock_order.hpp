// What each lock guards, and the order in which locks are taken.
#pragma once

#include <cstdint>

// Clang's thread-safety analysis checks these in `./run lint`. Other compilers ignore them.
#ifdef __clang__
#define PAGEIO_THREAD_SAFETY(annotation) __attribute__((annotation))
#else
#define PAGEIO_THREAD_SAFETY(annotation)
#endif
#define GUARDED_BY(mutex) PAGEIO_THREAD_SAFETY(guarded_by(mutex))
#define REQUIRES(mutex) PAGEIO_THREAD_SAFETY(requires_capability(mutex))
#define NO_THREAD_SAFETY_ANALYSIS PAGEIO_THREAD_SAFETY(no_thread_safety_analysis)

namespace pageio::os {

// Within one pool or tape set, a thread that holds a lock may wait only for one that comes later in
// this list. The thread simulation checks that at each step. Callers hold page latches around calls
// to the library, so the library waits for a latch only while it holds no lock from `pool_resize`
// on.
enum class LockRank : std::uint8_t {
  unranked,  // For a lock that is not the library's, or never meets another.

  checkpoint_progress,  // It is held while that callback runs, which may use the pool.
  stream_link,          // It is held while an awaited step of the stream is taken.

  // These are held across I/O. The log hook runs under `log_flusher`, and with staged pages.
  pool_resize,
  file_closing,
  file_sync,
  file_resize,
  leftovers,
  double_write,
  directory_sync,
  log_flusher,
  tape_holders,
  tape,
  tape_file,

  // These are held for a moment. A thread that completes a request may need any of them.
  suspect_pages,
  pipeline_table,
  last_resort,
  partition,
  file_table,
  changed_files,
  directory_table,
  directory_names,
  latch_waiters,
  frame_line,
  staging_line,
  io_watchers,
  ready_list,
  helpers,
  tape_buffers,
  latency_shard,
  file_latencies,

  inside_method,  // For a method's own locks.
};

}  // namespace pageio::os
