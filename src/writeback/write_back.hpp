// Decides which dirty pages to write, and gets at them without deadlock.
//
// There are several write buffers, so that the device has work while the next is copied. Whoever
// has a buffer waits only for I/O and for the log, never for a latch: a thread that holds a latch
// may need a buffer to get a frame.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "os/primitives.hpp"
#include "writeback/log_flusher.hpp"
#include "writeback/write_buffer_set.hpp"

namespace pageio::detail {

// Thread-safe, except as noted. The members that write may block, and run the log hook.
class WriteBack {
 public:
  WriteBack(FrameStore& store, Io& io, LogHook flush_log);

  [[nodiscard]] LogFlusher& log() { return log_; }

  // Not thread-safe.
  Result<void> start_background_writer();
  void stop_background_writer();

  // Has the victims written that replacement has set aside, without waiting for that. A failure
  // leaves them dirty, for whoever needs them written. `for_file` is the file that needs a frame.
  void start_due_writes(const OpenFile& for_file);

  // Writes a dirty victim, unless that is under way, and waits for it. False if somebody's latch
  // or write came in between, or it is another file's and proves slow.
  bool clean(const FrameStore::Claim& claim, const OpenFile& for_file);

  // Starts the writes of those of the pages that nobody has latched exclusively. It sorts them.
  void start_writes(std::span<FrameSnapshot> pages);

  // A success if the page has gone.
  Result<void> outcome_of_last_write(const FrameSnapshot& page);

  // Returns once every change made to these pages before the call has been written, by whomever.
  // After a failure it goes on with the others. It sorts them.
  Result<void> write_all(std::span<FrameSnapshot> pages);

  // The same for a destructor, so it does not allocate, wait for a latch or call the log hook.
  // Pages that would need that stay dirty, as do those whose write fails.
  void write_unattended(std::span<FrameSnapshot> pages);

  // Waits for the frame's read or write, if it has one.
  void wait_for_io(Frame& frame);

 private:
  class WriteBufferLease;
  using Patience = SlowFiles::Patience;

  bool write_victims(WriteBufferLease& lease, std::uint64_t for_file,
                     const FrameStore::Claim* claim);
  template <class PatienceFor>
  bool try_to_write(WriteBufferLease& lease, std::span<FrameSnapshot> pages, const Frame* needed,
                    PatienceFor patience_for);
  void start_write(const FrameSnapshot& page, WriteBufferLease& lease,
                   std::span<std::byte> spare_page);
  void write_in_background();
  bool wait_for_write(const FrameSnapshot& page, Patience patience,
                      std::chrono::nanoseconds& waited);
  void wait_for_write(const FrameSnapshot& page);
  void wake_background_writer();

  FrameStore& store_;
  Io& io_;
  LogFlusher log_;
  WriteBufferSet buffers_{store_, io_, log_};

  os::Thread background_writer_;
  bool has_background_writer_ = false;
  os::Atomic<std::uint32_t> called_{0};  // 1 from a call for the writer until it next looks.
  os::Atomic<bool> ending_{false};
};

}  // namespace pageio::detail
