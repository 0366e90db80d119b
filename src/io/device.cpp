#include "io/device.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

namespace pageio::detail {
namespace {

// A shorter wait is that of a thread for its CPU, as often as not.
constexpr auto least_target = std::chrono::microseconds(150);

// These are multiples of a read's latency, so they suit any device.
constexpr int between_dips = 128;
constexpr int steady_demand_within = 8;
constexpr int limit_doubles_after = 256;
constexpr int limit_ends_after = 1024;

// A read that has stalled for seconds must not hold bulk work back for many times as long.
constexpr std::chrono::nanoseconds longest_unit = std::chrono::milliseconds(100);

// The first limit is what a modest device can do within the target.
constexpr auto modest_time_of_unit = std::chrono::microseconds(125);
constexpr std::int64_t least_first_limit = 8;
constexpr std::uint32_t longest_dip = 3;  // In demand reads.

// A fast device works in bursts, between which most reads pass at once and show no queue. So the
// limit is never more than such a device can do within the target, at about this time for a unit.
constexpr auto least_time_of_unit = std::chrono::microseconds(12);

}  // namespace

Device& Device::of(std::uint64_t number) {
  static std::array<Device, max_count> all;
  for (std::size_t tried = 0;; ++tried) {
    const std::size_t index = (number + tried) % max_count;
    std::uint64_t key = 0;
    if (all[index].key_.compare_exchange_strong(key, number + 1) || key == number + 1 ||
        tried == max_count) {
      all[index].index_ = static_cast<std::uint8_t>(index);
      return all[index];
    }
  }
}

Device::Clock::duration Device::target() const {
  const Clock::duration quiet = quiet_latency_;
  return std::max<Clock::duration>(quiet.count() > 0 ? quiet * 4 / 3 : last_latency_.load(),
                                   least_target);
}

Device::Clock::duration Device::time_unit() const { return std::min(target(), longest_unit); }

float Device::limit_at(Clock::time_point now) const {
  const float age =
      std::max(std::chrono::duration<float>(now - adjusted_.load()) / time_unit(), 0.0F);
  if (limit_ == 0 || age >= limit_ends_after) return no_limit;
  const float doublings =
      age / static_cast<float>(is_starting_ ? steady_demand_within : limit_doubles_after);
  return std::min<float>(limit_ * std::exp2(std::min(doublings, 32.0F)), no_limit);
}

// Bulk work that begins beside another thread's look-ups starts shallow, so that they meet no
// burst.
std::uint32_t Device::depth() {
  if (!is_watched_) return no_limit;
  const Clock::time_point now = Clock::now();
  if (now < dip_end_.load()) return 1;
  if (const float limit = limit_at(now); limit < no_limit) return static_cast<std::uint32_t>(limit);
  const Clock::duration usual = std::min(std::max(target(), last_latency_.load()), longest_unit);
  if (now > sampled_.load() + (steady_demand_within * usual)) is_watched_ = false;
  if (!is_watched_ || blocked_thread_ == os::thread_number() + 1) return no_limit;
  adjusted_ = now;
  is_starting_ = true;
  const auto first = static_cast<std::uint32_t>(
      std::max<std::int64_t>(time_unit() / modest_time_of_unit, least_first_limit));
  limit_ = static_cast<float>(first);
  return first;
}

void Device::note_bulk(std::uint32_t units) {
  last_bulk_.store(Clock::now(), std::memory_order_relaxed);
  bulk_thread_.store(os::thread_number(), std::memory_order_relaxed);
  os::raise_to(peak_units_, units);
}

// Of the reads that overlap, only one is looked at. Without bulk work, fewer will do.
void Device::note_demand(Clock::time_point start, Clock::time_point end, bool blocked) {
  Clock::time_point earlier = sampled_;
  const Clock::duration pause = time_unit() * (steady_demand_within / 2);
  if (last_bulk_.load() + pause < earlier && start < earlier + pause) return;
  if (start < earlier || !sampled_.compare_exchange_strong(earlier, end)) return;
  blocked_thread_ = blocked ? os::thread_number() + 1 : 0;
  is_watched_ = true;
  const Clock::duration latency = std::max(end - start, Clock::duration(1));
  const Clock::duration previous = last_latency_.exchange(latency);
  const Clock::duration quiet = quiet_latency_;
  const auto dip = [&] { dip_end_ = settled_ = end + (2 * std::min(latency, longest_unit)); };
  const bool is_in_dip = start < dip_end_.load();
  // A pause that bulk work makes by itself may be for a sync, which slows reads too.
  const float limit = limit_at(end);
  if (last_bulk_.load() + std::max<Clock::duration>(previous, least_target) <= start &&
      (is_in_dip || limit < 2 || limit == no_limit)) {
    // Where another process comes and goes, the slower reads show what no depth could improve.
    const Clock::duration error = std::min(latency - quiet, quiet);
    const bool is_new = quiet.count() == 0 || latency < quiet / 2;
    quiet_latency_ = is_new ? latency : quiet + (error / (latency > quiet ? 2 : 8));
    if (is_in_dip && std::chrono::abs(error) > quiet / 8 && ++reads_in_dip_ <= 2 * longest_dip) {
      dip();  // After a surprise, one read says too little.
    } else {
      dip_end_ = Clock::time_point();
    }
    next_dip_ = end + (between_dips * latency);
    if (limit_ > 0 && latency > quiet * 4 / 3) os::raise_to(limit_, 2.0F);  // It has slowed down.
  } else if (is_in_dip && ++reads_in_dip_ <= longest_dip) {
    dip();  // The queue is still draining.
  } else if (blocked && bulk_thread_ == os::thread_number()) {
    // It waits behind its own work, which would gain nothing by giving way.
  } else if (end >= next_dip_.load() && (quiet.count() == 0 || latency < 2 * target())) {
    reads_in_dip_ = 0;
    dip();
    next_dip_ = end + (between_dips * latency);
  } else if (start >= settled_.load() && quiet.count() > 0) {
    adjust(latency, previous, end);
  }
}

// On a busy device, the latency is in proportion to the depth. Near the target, half a step is
// taken, since each read's latency is also a matter of luck. One read alone changes nothing.
void Device::adjust(Clock::duration latency, Clock::duration previous, Clock::time_point now) {
  const std::chrono::duration<float> wanted = target();
  const auto used = static_cast<float>(peak_units_.exchange(0));
  if (used == 0) return;
  float limit = limit_at(now);
  if (limit == no_limit) limit = used;
  if (const float ratio = wanted / std::min(latency, previous); ratio < 1) {
    limit = std::min(limit, used);
    // At 1 it learns nothing, and stays until the limit fades. So 2 must be clearly too deep.
    const bool needs_one = limit < 3 && ratio < 0.92F;
    limit = needs_one ? 1 : std::max(limit * (ratio < 0.5F ? ratio : (1 + ratio) / 2), 2.0F);
    if (ratio < 0.5F || used <= 8) settled_ = now + latency;
    // Here one more request is a large step, so it is seldom tried.
    if (ratio >= 0.5F && limit < 3 && used <= 3) held_until_ = now + (between_dips * latency);
    is_starting_ = false;
  } else if (std::max(latency, previous) < wanted && 2 * used >= limit &&
             now >= held_until_.load()) {
    limit *= is_starting_ ? 1.5F : (1 + std::min(wanted / latency, 2.0F)) / 2;
  }
  adjusted_ = now;
  limit_ = std::clamp(limit, 1.0F, wanted / least_time_of_unit);
}

DeviceStats Device::stats() const {
  const float limit = limit_at(Clock::now());
  return {.quiet_read_latency = quiet_latency_.load(),
          .bulk_depth = limit < no_limit ? static_cast<std::uint32_t>(limit) : 0};
}

}  // namespace pageio::detail
