#include "aiobench/workloads/common/synthetic_table.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"
#include "aiobench/base/units.hpp"

namespace aiobench {
namespace {

// What the seed is for.
enum Purpose : std::uint8_t { for_keys, for_noise, for_starts };

constexpr std::size_t key_buckets = std::size_t{1} << 16;

// Keeps the order of keys. Noise takes them a little outside [0, 1).
std::size_t bucket_of(double key) {
  return static_cast<std::size_t>(std::clamp((key + 1) / 3, 0.0, 1.0) * (key_buckets - 1));
}

double standard_normal(std::uint64_t seed, std::uint64_t n) {
  return std::sqrt(-2 * std::log(1 - random_share(seed, 2 * n))) *
         std::cos(2 * std::numbers::pi * random_share(seed, (2 * n) + 1));
}

}  // namespace

std::uint64_t SyntheticTable::rows() const {
  return pages * block_bytes * rows_per_unit / unit_bytes;
}

pageio::BlockNumber SyntheticTable::page_of(std::uint64_t row) const {
  return row * unit_bytes / rows_per_unit / block_bytes;
}

double SyntheticTable::key(std::uint64_t row) const {
  if (dataset.shape == Dataset::Shape::uniform)
    return random_share(random_bits(seed, for_keys), row);
  const std::uint64_t period =
      dataset.shape == Dataset::Shape::linear ? rows() : std::max<std::uint64_t>(rows() / 100, 1);
  const double exact = static_cast<double>(row % period) / static_cast<double>(period);
  if (dataset.noise_percent == 0) return exact;
  return exact + (standard_normal(random_bits(seed, for_noise), row) * dataset.noise_percent / 100);
}

std::vector<std::uint64_t> SyntheticTable::rows_in_key_order(std::uint64_t first,
                                                             std::uint64_t count) const {
  if (count == 0) return {};
  // A histogram of the keys finds the buckets that hold those ranks. Only they are sorted.
  std::vector<std::uint64_t> rows_before(key_buckets + 1);
  for (std::uint64_t row = 0; row < rows(); ++row) ++rows_before[bucket_of(key(row)) + 1];
  std::partial_sum(rows_before.begin(), rows_before.end(), rows_before.begin());
  const auto bucket_of_rank = [&](std::uint64_t rank) {
    return static_cast<std::size_t>(std::ranges::upper_bound(rows_before, rank) -
                                    rows_before.begin() - 1);
  };
  const std::size_t low = bucket_of_rank(first);
  const std::size_t high = bucket_of_rank(first + count - 1);

  std::vector<std::pair<double, std::uint64_t>> near;
  near.reserve(rows_before[high + 1] - rows_before[low]);
  for (std::uint64_t row = 0; row < rows(); ++row) {
    const double value = key(row);
    if (const std::size_t bucket = bucket_of(value); bucket >= low && bucket <= high) {
      near.emplace_back(value, row);
    }
  }
  std::ranges::sort(near);

  std::vector<std::uint64_t> found(count);
  for (std::uint64_t i = 0; i < count; ++i) found[i] = near[first - rows_before[low] + i].second;
  return found;
}

BlockList matching_blocks(const Config& config, const PatternSource& source, std::uint32_t client) {
  const SyntheticTable table{config.dataset, source.seed, source.pages, config.block_bytes};
  const std::uint64_t rows = table.rows();
  const auto matches =
      static_cast<std::uint64_t>(std::llround(config.selectivity * static_cast<double>(rows)));
  const std::uint64_t bytes_needed = matches * sizeof(std::uint64_t) * (config.clients + 3);
  if (bytes_needed > pageio::usable_memory_bytes() / 2) {
    fail("the block lists would take {} of memory: lower --selectivity or --clients",
         format_size(bytes_needed));
  }
  const std::uint64_t first =
      random_bits(random_bits(table.seed, for_starts), client) % (rows - matches + 1);
  BlockList blocks = table.rows_in_key_order(first, matches);
  for (pageio::BlockNumber& block : blocks) block = table.page_of(block);
  return blocks;
}

}  // namespace aiobench
