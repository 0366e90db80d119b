#include "aiobench/measure/timeline.hpp"

#include <utility>

namespace aiobench {

void Period::add(const Period& other) {
  // A histogram can only subtract. Its counts wrap, so subtracting the negation adds.
  latency -= (pageio::LatencyHistogram() -= other.latency);
  max_latency = std::max(max_latency, other.max_latency);
  writes += other.writes;
  hits += other.hits;
  misses += other.misses;
}

std::size_t count_intervals(std::chrono::nanoseconds duration, std::chrono::nanoseconds interval) {
  return static_cast<std::size_t>((duration + interval - std::chrono::nanoseconds(1)) / interval);
}

Timeline::Timeline(std::chrono::nanoseconds duration, std::chrono::nanoseconds interval,
                   std::function<pageio::CacheStats()> cache_stats)
    : duration_(duration),
      interval_(interval),
      last_index_(count_intervals(duration, interval) - 1),
      cache_stats_(std::move(cache_stats)),
      intervals_(last_index_ + 1) {}

std::vector<Period> Timeline::finish() {
  const std::scoped_lock lock(mutex_);
  count_hits();
  for (std::size_t index = 0; index <= last_index_; ++index) {
    intervals_[index].start = interval_ * index;
    intervals_[index].length = interval_;
  }
  intervals_.back().length =
      std::max(duration_, end_ - start_.value_or(end_)) - intervals_.back().start;
  return std::move(intervals_);
}

Timeline::Time Timeline::join(Time now) {
  const std::scoped_lock lock(mutex_);
  if (!start_) {
    start_ = now;
    counted_ = cache_stats_();
  }
  return *start_;
}

void Timeline::hand_in(const Period& part, std::size_t index, std::size_t next_index, Time now) {
  const std::scoped_lock lock(mutex_);
  intervals_[index].add(part);
  end_ = std::max(end_, now);
  if (next_index <= latest_index_) return;
  count_hits();
  latest_index_ = next_index;
}

// A pin does not say whether it hit, so the file's counters are read at the end of each interval.
void Timeline::count_hits() {
  const pageio::CacheStats now = cache_stats_();
  intervals_[latest_index_].add(
      {.hits = now.hits - counted_.hits, .misses = now.misses - counted_.misses});
  counted_ = now;
}

Timeline::Recorder::Recorder(Timeline& timeline, Time now)
    : timeline_(timeline),
      start_(timeline.join(now)),
      deadline_(start_ + timeline.duration_),
      interval_end_(start_ + timeline.interval_) {}

void Timeline::Recorder::move_to(Time now) {
  const std::size_t next = std::min(static_cast<std::size_t>((now - start_) / timeline_.interval_),
                                    timeline_.last_index_);
  timeline_.hand_in(std::exchange(part_, {}), index_, next, now);
  index_ = next;
  interval_end_ = start_ + (timeline_.interval_ * static_cast<std::int64_t>(next + 1));
}

}  // namespace aiobench
