// Notices the files whose writes keep threads waiting.
//
// A thread that needs a frame for another file passes over their dirty pages, so that a slow device
// holds up only its own users. A file is slow while a thread's wait for one of its writes is long,
// and while a write on which a thread gave up is still in flight.
#pragma once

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
    if (const Io* io = entry.io; io != nullptr && !io->is_finished(entry.given_up)) return true;
    const os::Clock::time_point since = entry.waiting_since.load(std::memory_order_relaxed);
    return since != nobody_waits && os::Clock::now() - since > long_wait;
  }

  // Waits for a write of the file, and adds the time to `waited`. False if it gave up. It cannot
  // give up under a method that does the write only when a thread waits for it.
  bool wait(Io& io, IoWaitRef write, std::uint64_t file_id, Patience patience,
            std::chrono::nanoseconds& waited) {
    while (!io.is_finished(write) && io.poll()) {
    }
    if (io.is_finished(write)) return true;
    Entry& entry = entries_[file_id % entries_.size()];
    const os::Clock::time_point start = os::Clock::now();
    if (patience == Patience::limited && io.poll_works()) {
      poll_for_a_while(io, write);
    } else {
      os::Clock::time_point first = nobody_waits;
      const bool is_first = entry.waiting_since.compare_exchange_strong(first, start);
      io.wait(write);
      if (is_first) entry.waiting_since = nobody_waits;
    }
    waited += os::Clock::now() - start;
    if (io.is_finished(write)) return true;
    entry.given_up = write;
    entry.io = &io;
    return false;
  }

 private:
  static constexpr std::chrono::microseconds long_wait{20'000};
  static constexpr std::chrono::microseconds poll_interval{100};
  static constexpr os::Clock::time_point nobody_waits{};

  struct Entry {
    os::Atomic<os::Clock::time_point> waiting_since{};
    os::Atomic<IoWaitRef> given_up{};
    os::Atomic<const Io*> io{nullptr};  // Which has that write. Null until a thread has given up.
  };

  // It counts polls and not time, so that a simulated disk gives the same run every time.
  static void poll_for_a_while(Io& io, IoWaitRef write) {
    for (auto left = long_wait / poll_interval; left > 0 && !io.is_finished(write);) {
      if (io.poll()) continue;
      os::sleep_for(poll_interval);
      --left;
    }
  }

  std::array<Entry, 256> entries_{};
};

}  // namespace pageio::detail
