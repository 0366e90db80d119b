// The operations of a run of fixed duration, counted in total and for each interval.
//
// An operation counts in the interval in which it ends. The last interval lasts until the last
// operation has ended, which is a little after the duration.
#pragma once

#include <pageio/pageio.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "aiobench/measure/timing.hpp"
#include "aiobench/os/interrupt.hpp"

namespace aiobench {

// The operations that ended in one stretch of a run.
struct Period {
  // Leaves `start` and `length` as they are.
  void add(const Period& other);

  Seconds start{};  // From the start of the run.
  Seconds length{};
  pageio::LatencyHistogram latency{};
  std::chrono::nanoseconds max_latency{};
  std::uint64_t writes = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
};

// The last may be shorter than the others.
std::size_t count_intervals(std::chrono::nanoseconds duration, std::chrono::nanoseconds interval);

// Thread-safe. It reads no clock: its recorders are told the time.
class Timeline {
 public:
  using Time = std::chrono::steady_clock::time_point;
  class Recorder;

  // `cache_stats` is called at the start, and by the first recorder that leaves each interval.
  Timeline(std::chrono::nanoseconds duration, std::chrono::nanoseconds interval,
           std::function<pageio::CacheStats()> cache_stats);

  // Call it once, when all recorders have ended.
  [[nodiscard]] std::vector<Period> finish();

 private:
  Time join(Time now);
  void hand_in(const Period& part, std::size_t index, std::size_t next_index, Time now);
  void count_hits();

  const std::chrono::nanoseconds duration_;
  const std::chrono::nanoseconds interval_;
  const std::size_t last_index_;
  const std::function<pageio::CacheStats()> cache_stats_;

  std::mutex mutex_;  // Guards all that follows.
  std::optional<Time> start_;
  Time end_;
  std::vector<Period> intervals_;
  std::size_t latest_index_ = 0;  // The latest interval that any recorder has reached.
  pageio::CacheStats counted_;    // What the intervals before that one account for.
};

// For one thread, which touches nothing shared until it leaves an interval. The first recorder
// starts the run.
class Timeline::Recorder {
 public:
  // The timeline must outlive it.
  Recorder(Timeline& timeline, Time now);

  // Counts an operation, and says whether there is time for another.
  bool record(Time began, Time ended, bool wrote) {
    const bool goes_on = ended < deadline_ && !interrupted.load(std::memory_order_relaxed);
    if (ended >= interval_end_) move_to(ended);
    part_.latency.add(ended - began);
    part_.max_latency = std::max(part_.max_latency, ended - began);
    part_.writes += wrote ? 1 : 0;
    if (!goes_on) timeline_.hand_in(part_, index_, index_, ended);
    return goes_on;
  }

 private:
  void move_to(Time now);

  Timeline& timeline_;
  Time start_;
  Time deadline_;
  Time interval_end_;
  std::size_t index_ = 0;
  Period part_;
};

}  // namespace aiobench
