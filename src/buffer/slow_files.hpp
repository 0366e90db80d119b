// Notices the files whose writes keep threads waiting.
//
// A thread that needs a frame for another file passes over their dirty pages, so that a slow device
// holds up only its own users. A file is slow while a thread's wait for one of its writes is long,
// and while a write on which a thread gave up is still in flight.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include "io/io.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

// Thread-safe. Races, and files that share an entry, only blur it.
class SlowFiles {
 public:
  enum class Patience : std::uint8_t { endless, limited };

  [[nodiscard]] bool contains(std::uint64_t file_id) const {
    const Entry& entry = entries_[file_id % entries_.size()];
    if (entry.is_given_up()) return true;
    const os::Clock::time_point since = entry.waiting_since.load(std::memory_order_relaxed);
    return since != nobody_waits && os::Clock::now() - since > long_wait;
  }

  [[nodiscard]] bool any_given_up() const { return any_given_up_.load(std::memory_order_relaxed); }

  // A write is seen to end only when somebody polls, and those who pass over its file may never do
  // that otherwise. So each of them calls this before it looks for a frame.
  void poll_given_up(Io& io) {
    if (!any_given_up()) return;
    io.poll();
    any_given_up_ = false;  // First, so that one which is given up meanwhile is not forgotten.
    if (std::ranges::any_of(entries_, &Entry::is_given_up)) any_given_up_ = true;
  }

  // Waits for a write of the file, and adds the time to `waited`. False if it gave up. It cannot
  // give up under a method that does the write only when a thread waits for it.
  bool wait(Io& io, IoWaitRef write, std::uint64_t file_id, Patience patience,
            std::chrono::nanoseconds& waited) {
    if ((io.poll(), io.is_finished(write))) return true;
    Entry& entry = entries_[file_id % entries_.size()];
    const os::Clock::time_point start = os::Clock::now();
    if (patience == Patience::limited && io.traits().completes_without_wait) {
      poll_for_a_while(io, write);
    } else {
      os::Clock::time_point first = nobody_waits;
      const bool is_first = entry.waiting_since.compare_exchange_strong(first, start);
      io.wait(write);
      if (is_first) entry.waiting_since = nobody_waits;
    }
    waited += os::Clock::now() - start;
    if (io.is_finished(write)) return true;
    give_up(io, write, file_id);
    return false;
  }

  // The file counts as slow until that write has ended, which may be another file's that is in its
  // way.
  void give_up(const Io& io, IoWaitRef write, std::uint64_t file_id) {
    Entry& entry = entries_[file_id % entries_.size()];
    entry.given_up = write;
    entry.io = &io;
    any_given_up_ = true;
  }

 private:
  static constexpr std::chrono::microseconds long_wait{20'000};
  static constexpr std::chrono::microseconds poll_interval{100};
  static constexpr os::Clock::time_point nobody_waits{};

  struct Entry {
    [[nodiscard]] bool is_given_up() const {
      const Io* its_io = io;
      return its_io != nullptr && !its_io->is_finished(given_up);
    }

    os::Atomic<os::Clock::time_point> waiting_since{};
    os::Atomic<IoWaitRef> given_up{};
    os::Atomic<const Io*> io{nullptr};  // Which has that write. Null until a thread has given up.
  };

  // It counts polls and not time, so that a simulated disk gives the same run every time.
  static void poll_for_a_while(Io& io, IoWaitRef write) {
    for (auto left = long_wait / poll_interval; left > 0 && !(io.poll(), io.is_finished(write));
         --left) {
      os::sleep_for(poll_interval);
    }
  }

  std::array<Entry, 64> entries_{};
  os::Atomic<bool> any_given_up_{false};
};

}  // namespace pageio::detail
