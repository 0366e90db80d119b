// Notices the files whose writes keep threads waiting.
//
// A thread that needs a frame for another file then passes over their dirty pages, so that a slow
// device holds up only its own users. A file is slow while a wait for one of its writes is long,
// and afterwards until one is short.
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
  [[nodiscard]] bool contains(std::uint64_t file_id) const {
    const os::Clock::time_point since = waiting_since(file_id).load(std::memory_order_relaxed);
    return since != nobody_waits && os::Clock::now() - since > long_wait;
  }

  // Waits for a write of the file, and returns for how long.
  std::chrono::nanoseconds wait(Io& io, IoWaitRef write, std::uint64_t file_id) {
    os::Atomic<os::Clock::time_point>& since = waiting_since(file_id);
    if (!io.is_finished(write) && since.load(std::memory_order_relaxed) == nobody_waits) {
      since.store(os::Clock::now(), std::memory_order_relaxed);
    }
    const std::chrono::nanoseconds waited = io.wait_timed(write);
    // The other writes of a slow batch end together with the first, so they prove nothing.
    if (waited > long_wait || since.load(std::memory_order_relaxed) == nobody_waits) return waited;
    if (waited.count() > 0 || !contains(file_id))
      since.store(nobody_waits, std::memory_order_relaxed);
    return waited;
  }

 private:
  static constexpr auto long_wait = std::chrono::milliseconds(20);
  static constexpr os::Clock::time_point nobody_waits{};

  [[nodiscard]] os::Atomic<os::Clock::time_point>& waiting_since(std::uint64_t file_id) const {
    return entries_[file_id % entries_.size()];
  }

  mutable std::array<os::Atomic<os::Clock::time_point>, 256> entries_{};
};

}  // namespace pageio::detail
