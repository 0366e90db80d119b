// Invariant 7: look-ahead has a pool-wide budget, and yields to demand.
#pragma once

#include <algorithm>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::detail {

// Shares out half of the frames, and the request slots, among streams. Thread-safe.
class LookAheadBudget {
 public:
  LookAheadBudget(std::uint32_t frames, std::uint32_t slots)
      : total_(frames / 2), slots_(slots), free_(total_) {}

  [[nodiscard]] std::uint32_t total() const { return total_; }

  // The most that a stream with a grant of `held` should have.
  [[nodiscard]] std::uint32_t fair_share(std::uint32_t held) const {
    return total_ / (holders_.load(std::memory_order_relaxed) + (held > 0 ? 1 : 2));
  }

  // Streams that ran out of slots would queue up behind each other's oldest request.
  [[nodiscard]] std::uint32_t fair_share_of_slots() const {
    return std::max(slots_ / (holders_.load(std::memory_order_relaxed) + 1), 1U);
  }

  // Changes a grant of `held` towards `wanted`, and returns it. A grant never grows past what it
  // leaves for newcomers, because a stream that has gone idle gives nothing back.
  std::uint32_t adjust(std::uint32_t held, std::uint32_t wanted) {
    if (wanted == held) return held;
    std::uint32_t free = free_.load(std::memory_order_relaxed);
    std::uint32_t granted = 0;
    do {
      granted = std::min(wanted, std::max(held, (held + free) / 2));
    } while (!free_.compare_exchange_weak(free, free + held - granted));
    if (held == 0 && granted > 0) ++holders_;
    if (held > 0 && granted == 0) --holders_;
    return granted;
  }

  // For reads that go on although no grant covers them any more.
  void note_abandoned(std::uint32_t pages) { abandoned_.fetch_add(pages); }

  // True for one caller, each time that so many have been abandoned that they may matter.
  bool must_count_reads() {
    return abandoned_.load(std::memory_order_relaxed) > total_ / 4 && abandoned_.exchange(0) > 0;
  }

 private:
  const std::uint32_t total_;
  const std::uint32_t slots_;
  os::Atomic<std::uint32_t> free_;
  os::Atomic<std::uint32_t> holders_{0};
  os::Atomic<std::uint64_t> abandoned_{0};
};

}  // namespace pageio::detail
