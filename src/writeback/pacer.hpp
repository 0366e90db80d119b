// Spreads writes over time.
//
// Each slice has what the rate has earned since the last, and at least two milliseconds' worth. So
// on a fast device the bursts are short enough for reads to pass between them, and on a slow one
// they grow until they keep the rate. Time that was lost in a long stall is not made up for, since
// that would take a burst.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>

#include "os/futex.hpp"

namespace pageio::detail {

class Pacer {
 public:
  // A rate of 0 means no limit.
  Pacer(std::uint64_t bytes_per_second, std::uint64_t page_bytes, const std::stop_token& stop)
      : pages_per_second_(static_cast<double>(bytes_per_second) / static_cast<double>(page_bytes)),
        max_pages_(max_slice_bytes / page_bytes),
        on_stop_(stop, [this] {
          stopped_ = 1;
          os::futex_wake_all(stopped_, os::Scope::process);
        }) {}

  // Sleeps until the pages that were written have been earned, and gives the size of the next
  // slice. 0 after a stop.
  std::uint64_t next_slice() {
    if (pages_per_second_ == 0) return stopped_ != 0 ? 0 : max_pages_;
    Seconds now = elapsed();
    for (; now < earned_at_ && stopped_ == 0; now = elapsed()) {
      os::futex_wait(stopped_, 0, os::Scope::process,
                     std::chrono::ceil<std::chrono::nanoseconds>(earned_at_ - now));
    }
    if (stopped_ != 0) return 0;
    earned_at_ = std::max(earned_at_, now - max_arrears);
    const double pages = (now - earned_at_ + min_slice_time).count() * pages_per_second_;
    return static_cast<std::uint64_t>(std::clamp(pages, 1.0, static_cast<double>(max_pages_)));
  }

  void note_written(std::uint64_t pages) {
    if (pages_per_second_ > 0)
      earned_at_ += Seconds(static_cast<double>(pages) / pages_per_second_);
  }

 private:
  using Seconds = std::chrono::duration<double>;

  // A slice is awaited as a whole, so this also bounds how long a stop takes.
  static constexpr std::uint64_t max_slice_bytes = std::uint64_t{32} << 20;
  static constexpr Seconds min_slice_time{0.002};
  static constexpr Seconds max_arrears{0.1};

  [[nodiscard]] Seconds elapsed() const { return os::Clock::now() - start_; }

  const double pages_per_second_;
  const std::uint64_t max_pages_;
  const os::Clock::time_point start_ = os::Clock::now();
  Seconds earned_at_{};  // When the rate allows all that has been written.
  os::Atomic<std::uint32_t> stopped_{0};
  const os::StopCallback<std::function<void()>> on_stop_;
};

}  // namespace pageio::detail
