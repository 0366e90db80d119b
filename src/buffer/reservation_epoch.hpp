// The clock by which the reservations of idle streams lapse. LookAheadBudget advances it.
#pragma once

#include <cstdint>

#include "buffer/frame.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe.
class alignas(os::cache_line_bytes) ReservationEpoch {
 public:
  [[nodiscard]] std::uint32_t now() const { return now_.load(std::memory_order_relaxed); }
  void advance() { ++now_; }

  static bool has_lapsed(std::uint32_t made_in, std::uint32_t now) { return now - made_in > 1; }

  // A frame has room for the low byte alone. So once in a long while, a reservation that has lapsed
  // holds again for two epochs.
  void stamp(Frame& frame) const {
    const auto low_byte = static_cast<std::uint8_t>(now());
    if (frame.reserved_in.load(std::memory_order_relaxed) != low_byte) {
      frame.reserved_in.store(low_byte, std::memory_order_relaxed);
    }
  }
  [[nodiscard]] bool has_lapsed(const Frame& frame) const {
    const std::uint32_t made_in = frame.reserved_in.load(std::memory_order_relaxed);
    return has_lapsed(0, static_cast<std::uint8_t>(now() - made_in));
  }

 private:
  os::Atomic<std::uint32_t> now_{0};
};

}  // namespace pageio::detail
