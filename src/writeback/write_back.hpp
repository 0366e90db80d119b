// Decides which dirty pages to write, and gets at them without deadlock.
//
// Batches take turns on a ring of lanes, so that the device has work while the next is copied.
// Whoever has a lane waits only for I/O and for the log, never for a latch: a thread that holds a
// latch may need a lane to get a frame.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <thread>
#include <vector>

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
  void keep_up(CacheCounters& of_caller);

  // Writes a dirty victim, unless that is under way, and waits for it. False if somebody's latch
  // or write came in between, so that nothing was done.
  bool clean(const PageSighting& victim, CacheCounters& of_caller);

  // A success if the page has gone.
  Result<void> outcome_of_last_write(const PageSighting& page);

  // Returns once every change made to these pages before the call has been written, by whomever.
  // After a failure it goes on with the others.
  Result<void> write_all(std::vector<PageSighting> pages);

  // Waits for the frame's read or write, if it has one, and returns for how long.
  std::chrono::nanoseconds await(Frame& frame);

 private:
  class Turn;

  bool write_victims(Turn& turn, const PageSighting* needed);
  void start_write(const PageSighting& page, Turn& turn);
  void write_in_background();
  bool settle_oldest_lane();
  void wake_background_writer();

  FrameStore& store_;
  Io& io_;
  LogGate log_;
  std::deque<WriteLane> lanes_;
  std::atomic<std::uint32_t> next_lane_{0};

  std::thread background_writer_;
  bool has_background_writer_ = false;
  std::atomic<std::uint32_t> called_{0};  // 1 from a call for the writer until it next looks.
  std::atomic<bool> ending_{false};
};

}  // namespace pageio::detail
