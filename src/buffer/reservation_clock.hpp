// How long a frame stays reserved for a page that nobody has come for.
//
// Invariant 7: look-ahead has a pool-wide bound. An idle stream cannot give its frames back, and
// nobody says that a prefetch was in vain. So a reservation lapses once half a pool of later pages
// has come in. The clock that measures this ticks with each eighth.
#pragma once

#include <cstdint>

#include "buffer/frame.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

enum class Reservation : std::uint8_t {
  of_prefetch,
  of_stream,     // It may only be waiting for a CPU, so the lapse counts only if it is in the way.
  of_operation,  // It would start again, perhaps for ever. So this one does not lapse.
};

// Thread-safe.
class alignas(os::cache_line_bytes) ReservationClock {
 public:
  static constexpr std::uint32_t ticks_per_pool = 8;

  [[nodiscard]] std::uint32_t now() const {
    return static_cast<std::uint32_t>(admitted_.load(std::memory_order_relaxed) / one_tick);
  }

  // Partitions report their pages a few at a time, so that they seldom write to this cache line.
  void note_admitted(std::uint32_t pages, std::uint32_t frames) {
    admitted_.fetch_add(pages * one_tick * ticks_per_pool / frames, std::memory_order_relaxed);
  }

  // A frame has room for the time's low bits alone, so once in a while a lapse is overlooked.
  void stamp(Frame& frame, Reservation kind) const {
    const auto stamp =
        static_cast<std::uint8_t>((static_cast<unsigned>(kind) * lap) + (now() % lap));
    if (frame.reservation.load(std::memory_order_relaxed) != stamp)
      frame.reservation.store(stamp, std::memory_order_relaxed);
  }
  [[nodiscard]] bool has_lapsed(const Frame& frame, bool is_in_the_way) const {
    const std::uint32_t stamp = frame.reservation.load(std::memory_order_relaxed);
    const auto kind = static_cast<Reservation>(stamp / lap);
    return (kind == Reservation::of_stream ? is_in_the_way : kind == Reservation::of_prefetch) &&
           (now() - stamp) % lap > ticks_per_pool / 2;
  }

 private:
  static constexpr std::uint64_t one_tick = std::uint64_t{1} << 32;
  static constexpr std::uint32_t lap = 64;

  os::Atomic<std::uint64_t> admitted_{0};
};

}  // namespace pageio::detail
