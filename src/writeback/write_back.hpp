// Decides which dirty pages to write, and gets at them without deadlock.
//
// Batches take turns on a ring of write buffers, so that the device has work while the next is
// copied. Whoever has a buffer waits only for I/O and for the log, never for a latch: a thread that
// holds a latch may need a buffer to get a frame.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "os/primitives.hpp"
#include "writeback/log_flusher.hpp"
#include "writeback/write_buffer.hpp"

namespace pageio::detail {

// Thread-safe, except as noted. The members that write may block, and run the log hook.
class WriteBack {
 public:
  WriteBack(FrameStore& store, Io& io, LogHook flush_log);

  // Not thread-safe.
  Result<void> start_background_writer();
  void stop_background_writer();

  // Has the victims written that replacement has set aside, without waiting for that. A failure
  // leaves them dirty, for whoever needs them written.
  void start_due_writes(CacheCounters& of_caller);

  // Writes a dirty victim, unless that is under way, and waits for it. False if somebody's latch
  // or write came in between, so that nothing was done.
  bool clean(const FrameSnapshot& victim, CacheCounters& of_caller);

  // Starts the writes of those of the pages that nobody has latched exclusively. It sorts them.
  void start_writes(std::span<FrameSnapshot> pages);

  // A success if the page has gone.
  Result<void> outcome_of_last_write(const FrameSnapshot& page);

  // Returns once every change made to these pages before the call has been written, by whomever.
  // After a failure it goes on with the others.
  Result<void> write_all(std::vector<FrameSnapshot> pages);

  // Waits for the frame's read or write, if it has one, and returns for how long.
  std::chrono::nanoseconds wait_for_io(Frame& frame);

 private:
  class WriteBufferLease;

  bool write_victims(WriteBufferLease& lease, const FrameSnapshot* needed);
  bool try_to_write(WriteBufferLease& lease, std::span<FrameSnapshot> pages, const Frame* needed);
  void start_write(const FrameSnapshot& page, WriteBufferLease& lease,
                   std::span<std::byte> spare_page);
  void write_in_background();
  bool wait_for_oldest_buffer();
  void wake_background_writer();

  FrameStore& store_;
  Io& io_;
  LogFlusher log_;
  std::deque<WriteBuffer> buffers_;
  os::Atomic<std::uint32_t> next_buffer_{0};

  os::Thread background_writer_;
  bool has_background_writer_ = false;
  os::Atomic<std::uint32_t> called_{0};  // 1 from a call for the writer until it next looks.
  os::Atomic<bool> ending_{false};
};

}  // namespace pageio::detail
