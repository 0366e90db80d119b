#include <pageio/stats.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace pageio {
namespace {

constexpr unsigned fine_bits = 3;
constexpr std::uint64_t fine_steps = 1U << fine_bits;

// Like a floating-point number: an exponent, then the bits after the leading one.
std::uint64_t bucket_of(std::uint64_t nanoseconds) {
  if (nanoseconds < fine_steps) return nanoseconds;
  const auto shift = static_cast<unsigned>(std::bit_width(nanoseconds)) - 1 - fine_bits;
  return (shift * fine_steps) + (nanoseconds >> shift);
}

std::uint64_t middle_of(std::uint64_t bucket) {
  if (bucket < fine_steps) return bucket;
  const std::uint64_t shift = (bucket / fine_steps) - 1;
  return ((fine_steps + (bucket % fine_steps)) << shift) + ((std::uint64_t{1} << shift) / 2);
}

}  // namespace

void LatencyHistogram::add(std::chrono::nanoseconds latency) noexcept {
  latency = std::max(latency, std::chrono::nanoseconds::zero());
  const std::uint64_t bucket = bucket_of(static_cast<std::uint64_t>(latency.count()));
  ++buckets_[std::min<std::uint64_t>(bucket, bucket_count - 1)];
  total_ += latency;
}

LatencyHistogram& LatencyHistogram::operator+=(const LatencyHistogram& other) noexcept {
  for (std::size_t i = 0; i < bucket_count; ++i) buckets_[i] += other.buckets_[i];
  total_ += other.total_;
  return *this;
}

LatencyHistogram& LatencyHistogram::operator-=(const LatencyHistogram& earlier) noexcept {
  for (std::size_t i = 0; i < bucket_count; ++i) buckets_[i] -= earlier.buckets_[i];
  total_ -= earlier.total_;
  return *this;
}

std::uint64_t LatencyHistogram::count() const noexcept {
  return std::accumulate(buckets_.begin(), buckets_.end(), std::uint64_t{0});
}

std::chrono::nanoseconds LatencyHistogram::quantile(double share) const noexcept {
  const double rank = std::max(1.0, std::ceil(std::min(share, 1.0) * static_cast<double>(count())));
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < bucket_count; ++i) {
    seen += buckets_[i];
    if (static_cast<double>(seen) >= rank) return std::chrono::nanoseconds(middle_of(i));
  }
  return {};
}

}  // namespace pageio
