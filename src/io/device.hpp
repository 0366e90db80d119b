// Finds how much bulk work a device can have in flight before demand reads wait behind it.
//
// A device serves its queue in order. Past the depth that keeps it busy, more look-ahead or more
// writes gain nothing, and each look-up waits for all of them. So the rule is that bulk work may
// make a demand read take a third longer than it would otherwise. Each stream, tape and writer
// keeps to `depth`, which falls when demand reads are slower than that, and rises when they are
// faster.
//
// What they would take otherwise is learnt from those that meet no bulk work. So that there are
// some, the depth dips to 1 for a moment now and then. That also follows a device whose speed
// changes, or that another process uses. Once demand reads have stopped, the limit fades away.
#pragma once

#include <pageio/stats.hpp>

#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::detail {

// Thread-safe and lock-free. Races only blur it.
class Device {
 public:
  using Clock = os::Clock;

  // Depth is counted in requests of up to this size. A larger one counts as several.
  static constexpr std::uint32_t unit_bytes = 48 << 10;
  static constexpr std::uint32_t no_limit = 1 << 20;
  static std::uint32_t units_of(std::uint64_t bytes) {
    return static_cast<std::uint32_t>((bytes + unit_bytes - 1) / unit_bytes);
  }
  // The largest request at that depth. Two fit, so that the device has work while one is replaced.
  static std::uint32_t request_pages(std::uint32_t depth, std::uint32_t page_bytes) {
    return static_cast<std::uint32_t>(std::max<std::uint64_t>(
        std::uint64_t{std::max(depth / 2, 1U)} * unit_bytes / page_bytes, 1));
  }

  // How many of the sorted pages, at least 1, belong to one file and make up no more than `units`.
  template <class Pages>
  static std::size_t count_within(const Pages& pages, std::int64_t units,
                                  std::uint32_t page_bytes) {
    std::size_t count = 1;
    for (std::int64_t room = (units * unit_bytes) - page_bytes;
         count < pages.size() && pages[count].file == pages[0].file; ++count) {
      room -= pages[count].block == pages[count - 1].block + 1 ? page_bytes : unit_bytes;
      if (room < 0) break;
    }
    return count;
  }

  // All the pools and tape sets of a process share one for each file system.
  static Device& of(std::uint64_t number);
  static constexpr std::size_t max_count = 61;  // Past so many, some share one.
  [[nodiscard]] std::size_t index() const { return index_; }

  // At least 1.
  [[nodiscard]] std::uint32_t depth();
  // About how long a request takes at that depth.
  [[nodiscard]] Clock::duration time_unit() const;

  // The caller has started bulk requests, and now has so many units in flight. One request at a
  // time is the least that anybody can have, so do not call it for that.
  void note_bulk(std::uint32_t units);

  // A demand read has come back from the device. `blocked` if this thread did nothing but wait.
  void note_demand(Clock::time_point start, Clock::time_point end, bool blocked);

  [[nodiscard]] DeviceStats stats() const;

 private:
  [[nodiscard]] float limit_at(Clock::time_point now) const;
  [[nodiscard]] Clock::duration target() const;
  void adjust(Clock::duration latency, Clock::duration previous, Clock::time_point now);

  os::Atomic<std::uint64_t> key_{0};  // Its number plus 1.
  os::Atomic<std::uint8_t> index_{0};
  os::Atomic<bool> is_watched_{false};   // There may be a limit or a dip, or call for one.
  os::Atomic<bool> is_starting_{false};  // The limit is a first guess, and has not been too high.
  os::Atomic<float> limit_{0};           // 0 means none.
  os::Atomic<Clock::time_point> adjusted_{};
  os::Atomic<Clock::time_point> settled_{};     // Reads that start earlier meet the old depth.
  os::Atomic<Clock::time_point> held_until_{};  // It does not rise before.
  os::Atomic<Clock::time_point> dip_end_{};
  os::Atomic<Clock::time_point> next_dip_{};
  os::Atomic<std::uint32_t> reads_in_dip_{0};

  os::Atomic<Clock::time_point> sampled_{};
  os::Atomic<std::uint32_t> blocked_thread_{0};  // For that read, or 0 if none was.
  os::Atomic<Clock::duration> last_latency_{};
  os::Atomic<Clock::duration> quiet_latency_{};

  os::Atomic<Clock::time_point> last_bulk_{};
  os::Atomic<std::uint32_t> bulk_thread_{0};
  os::Atomic<std::uint32_t> peak_units_{0};  // Since the last adjustment.
};

}  // namespace pageio::detail
