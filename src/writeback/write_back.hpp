// Decides which dirty pages to write, and gets at them without deadlock.
//
// A thread that needs a frame starts the writes of whatever victims there are, but waits only for
// those of its own file. Otherwise a slow device would hold up the users of all the others. If it
// has no other choice, it sleeps until any write ends. Under a method whose writes end only if a
// thread waits for them, it waits for the victim, whoever's that is.
#pragma once

#include <cstdint>
#include <span>
#include <stop_token>

#include "os/primitives.hpp"
#include "writeback/log_flusher.hpp"
#include "writeback/write_batch.hpp"

namespace pageio::detail {

// Thread-safe. The members that write may block, and run the log hook.
class WriteBack {
 public:
  WriteBack(FrameStore& store, Io& io, const PoolOptions& options);

  [[nodiscard]] LogFlusher& log() { return log_; }

  [[nodiscard]] Staging& staging() { return staging_; }

  // Waits for what helpers are writing, and lets them begin no more.
  void stop_helpers();

  // Has the victims written that replacement has set aside, without waiting for that. A failure
  // leaves them dirty, for whoever needs them written. `for_file` is the file that needs a frame.
  void start_due_writes(const OpenFile& for_file, Staging::Bulk bulk = Staging::Bulk::none);
  // The same for a caller who must not block. False if there is no helper for it.
  bool start_due_writes_on_a_helper();

  // Writes a dirty victim, unless that is under way. It gives `started` in place of waiting for a
  // write that it began itself, while there is room for more: other victims may need a start too.
  enum class Cleaning : std::uint8_t { started, awaited, neither };
  Cleaning clean(const Claim& claim, const OpenFile& for_file);

  // Starts the writes of those of the pages that nobody has latched exclusively. It sorts them.
  void start_writes(std::span<FrameSnapshot> pages);

  // A success if the page has gone.
  Result<void> outcome_of_last_write(const FrameSnapshot& page);

  // Returns once every change made to these pages before the call has been written, by whomever.
  // After a failure it goes on with the others. It sorts them. A stop ends a wait for a latch, with
  // ECANCELED.
  Result<void> write_all(std::span<FrameSnapshot> pages, const std::stop_token& stop = {});

  // The same for a destructor, so it does not allocate, wait for a latch or call the log hook.
  // Pages that would need that stay dirty, as do those whose write fails.
  void write_unattended(std::span<FrameSnapshot> pages);

  // Waits for the frame's read or write, if it has one.
  void wait_for_io(Frame& frame, FrameState kinds = state::reading | state::writing);

 private:
  WriteBatch new_batch(Staging::Bulk bulk = Staging::Bulk::none, bool may_ask_log = true) {
    return {store_, io_, staging_, log_, bulk, may_ask_log};
  }
  [[nodiscard]] bool waits_for(const FrameSnapshot& page, std::uint64_t for_file) const {
    return page.file_id == for_file || !io_.traits().completes_without_wait;
  }
  bool write_victims(WriteBatch& batch, std::uint64_t for_file, const Claim* claim);
  template <class MayWait>
  bool try_to_write(WriteBatch& batch, std::span<FrameSnapshot> pages, const Frame* needed,
                    MayWait may_wait);
  bool start_write(const FrameSnapshot& page, WriteBatch& batch, std::span<std::byte> spare_page,
                   const std::stop_token& stop);
  void write_behind();
  void wait_for_write(const FrameSnapshot& page);

  FrameStore& store_;
  Io& io_;
  LogFlusher log_;
  Staging staging_{store_, io_};
  const bool has_background_writer_;
  os::Atomic<bool> is_writing_behind_{false};  // A helper is.
  os::Atomic<bool> is_ending_{false};
};

}  // namespace pageio::detail
