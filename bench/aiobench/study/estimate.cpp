#include "aiobench/study/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "aiobench/os/scratch_file.hpp"
#include "aiobench/workloads/raw.hpp"

namespace aiobench {
namespace {

constexpr std::uint64_t probe_bytes = std::uint64_t{16} << 20;
constexpr double rows_in_each_byte = 18.0 / 8192;

// What the CPU costs, in seconds.
constexpr double each_run = 0.01;
constexpr double each_pool_byte = 0.3e-9;
constexpr double each_byte_copied = 0.4e-9;
constexpr double each_row_listed = 20e-9;
constexpr double each_visit = 0.3e-6;

}  // namespace

Estimator::Estimator(const Experiment& experiment) {
  const ScratchFile scratch(experiment.directory);
  const DataFile data{.path = scratch.path(), .bytes = probe_bytes};
  const auto seconds_for_each = [&](Scan scan, std::uint64_t bytes, std::uint32_t depth,
                                    std::uint32_t count) {
    Config config{.method = pageio::Method::automatic,
                  .scan = scan,
                  .io_concurrency = depth,
                  .block_bytes = bytes,
                  .direct = true,
                  .blocks = count};
    config.pool_bytes = default_pool_bytes(config, {});
    auto run = measure_raw(config, data, io_options(config, experiment.worker_path), count);
    config.direct = false;
    if (!run) run = measure_raw(config, data, io_options(config, experiment.worker_path), count);
    if (!run.value().errors.empty()) {
      fail("{}: cannot measure: {}", experiment.directory.string(),
           run->errors[0].code().message());
    }
    return run->wall.count() / count;
  };
  constexpr std::uint32_t large = pageio::max_page_bytes;
  each_byte_written_ = seconds_for_each(Scan::seqwrite, large, 16, probe_bytes / large) / large;
  each_byte_read_ = seconds_for_each(Scan::seqread, large, 16, probe_bytes / large) / large;
  lone_request_ = seconds_for_each(Scan::randread, 8192, 1, 128);
  queued_request_ = seconds_for_each(Scan::randread, 8192, 64, 1024);
}

double Estimator::request_seconds(const Config& config) const {
  const bool one_at_a_time = config.direct && config.method == pageio::Method::sync;
  const std::uint32_t asked = config.scan == Scan::lookup ? config.clients : raw_depth(config);
  const double depth = one_at_a_time ? 1 : asked;
  return std::max({lone_request_ / depth, queued_request_,
                   each_byte_read_ * static_cast<double>(config.block_bytes)});
}

double Estimator::scan_seconds(const Config& config, double bytes) const {
  const auto page_bytes = static_cast<double>(config.block_bytes);
  const double pages = bytes / page_bytes;
  double visits = config.selectivity * bytes * rows_in_each_byte;
  double distinct = pages * -std::expm1(-visits / pages);
  if (config.dataset.shape != Dataset::Shape::uniform && config.dataset.noise_percent == 0) {
    distinct = config.selectivity * pages;
  }
  if (picks_blocks(config)) distinct = std::min<double>(config.blocks, pages);
  if (config.scan == Scan::seq || config.scan == Scan::trace) distinct = pages;
  if (config.scan != Scan::index) visits = distinct;

  const double pool = static_cast<double>(config.pool_bytes.value_or(std::uint64_t{128} << 20));
  const double misses = config.pool_bytes && distinct * page_bytes > pool ? visits : distinct;
  double device = (config.direct ? misses : distinct) * request_seconds(config);
  if (config.scan == Scan::seq || config.scan == Scan::bitmap)
    device = std::min(device, 2 * bytes * each_byte_read_);
  const double passes = config.cache == Cache::warm ? 2 : 1;
  return device + (pool * each_pool_byte) + (bytes * rows_in_each_byte * each_row_listed) +
         (passes * ((visits * each_visit) + (misses * page_bytes * each_byte_copied)));
}

double Estimator::run_seconds(const Config& config, std::uint64_t size_bytes) const {
  const auto bytes = static_cast<double>(size_bytes);
  const double writing = bytes_written(config, size_bytes) * each_byte_written_;
  if (is_raw(config)) return std::max(config.blocks * request_seconds(config), writing);
  return writing + (writes(config) ? bytes * (each_byte_read_ + (2 * each_byte_copied))
                                   : scan_seconds(config, bytes));
}

Seconds Estimator::time_for(std::span<const Config> configs, std::uint64_t size_bytes) const {
  double total = 0;
  for (const Config& config : configs) total += each_run + run_seconds(config, size_bytes);
  return Seconds(total);
}

std::uint64_t Estimator::size_to_fit(std::span<const Config> configs, std::uint64_t size_bytes,
                                     Seconds limit) const {
  while (size_bytes > probe_bytes && time_for(configs, size_bytes) > limit) size_bytes /= 2;
  return size_bytes;
}

double Estimator::bytes_written(const Config& config, std::uint64_t size_bytes) {
  if (!is_raw(config)) return writes(config) ? static_cast<double>(size_bytes) : 0;
  if (config.scan == Scan::randread || config.scan == Scan::seqread) return 0;
  return static_cast<double>(config.blocks * config.block_bytes) /
         (config.scan == Scan::randrw ? 2 : 1);
}

}  // namespace aiobench
