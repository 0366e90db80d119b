#pragma once

#include <bit>
#include <chrono>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::detail {

// Estimates how many threads are scanning, and so how many CPUs are spare for copying pages. It
// counts threads, not streams, because an idle stream takes no CPU. Thread-safe.
class ActiveThreads {
 public:
  // Counts the calling thread, and returns how many (up to 64) have called of late.
  std::uint32_t count_in() {
    const auto now = os::Clock::now().time_since_epoch() / period;
    if (const auto last = period_.load(std::memory_order_relaxed); last < now) {
      period_.store(now, std::memory_order_relaxed);
      const std::uint64_t ended = current_.exchange(0, std::memory_order_relaxed);
      previous_.store(last + 1 == now ? ended : 0, std::memory_order_relaxed);
    }
    const std::uint64_t self = std::uint64_t{1} << (os::thread_number() % 64);
    const std::uint64_t seen = current_.load(std::memory_order_relaxed);
    if ((seen & self) == 0) current_.fetch_or(self, std::memory_order_relaxed);
    return static_cast<std::uint32_t>(
        std::popcount(seen | self | previous_.load(std::memory_order_relaxed)));
  }

 private:
  // Longer than a time slice, so that a thread waiting for a CPU still counts.
  static constexpr auto period = std::chrono::milliseconds(10);

  os::Atomic<std::int64_t> period_{0};
  os::Atomic<std::uint64_t> current_{0};  // A bit for each thread.
  os::Atomic<std::uint64_t> previous_{0};
};

}  // namespace pageio::detail
