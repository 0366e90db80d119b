#include "aiobench/measure/cost_model.hpp"

#include <algorithm>

namespace aiobench {
namespace {

// What the CPU costs, in seconds.
constexpr double each_pool_byte = 0.3e-9;
constexpr double each_byte_copied = 0.4e-9;
constexpr double each_byte_listed = 20e-9 * 18 / 8192;  // Making the block lists passes every row.
constexpr double each_visit = 0.3e-6;

}  // namespace

double CostModel::request_seconds(const Config& config, std::uint32_t depth) const {
  const bool one_at_a_time = config.direct && config.method == pageio::Method::sync;
  return std::max({lone_request_seconds / (one_at_a_time ? 1 : depth), queued_request_seconds,
                   seconds_per_byte_read * static_cast<double>(config.block_bytes)});
}

double CostModel::scan_seconds(const Config& config, double file_bytes,
                               const ScanShape& scan) const {
  const auto page_bytes = static_cast<double>(config.block_bytes);
  const double pool = static_cast<double>(config.pool_bytes.value_or(std::uint64_t{128} << 20));
  const bool overflows = config.pool_bytes && scan.distinct_pages * page_bytes > pool;
  const double misses = overflows ? scan.visits : scan.distinct_pages;
  double device =
      (config.direct ? misses : scan.distinct_pages) * request_seconds(config, scan.depth);
  if (scan.is_sequential) device = std::min(device, 2 * file_bytes * seconds_per_byte_read);
  const double passes = config.cache == Cache::warm ? 2 : 1;
  return device + (pool * each_pool_byte) + (file_bytes * each_byte_listed) +
         (passes * ((scan.visits * each_visit) + (misses * page_bytes * each_byte_copied)));
}

double CostModel::write_and_read_seconds(double bytes) const {
  return bytes * (seconds_per_byte_written + seconds_per_byte_read + (2 * each_byte_copied));
}

}  // namespace aiobench
