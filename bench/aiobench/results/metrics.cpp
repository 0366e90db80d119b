#include "aiobench/results/metrics.hpp"

#include <algorithm>

namespace aiobench {
namespace {

std::optional<double> microseconds(const pageio::LatencyHistogram& latency, double share) {
  if (latency.count() == 0) return std::nullopt;
  return std::chrono::duration<double, std::micro>(latency.quantile(share)).count();
}

OperationMetrics figures_of(const Period& period) {
  const std::uint64_t operations = period.latency.count();
  OperationMetrics figures{
      .operations = operations,
      .write_operations = period.writes,
      .operations_per_second = static_cast<double>(operations) / period.length.count()};
  if (const std::uint64_t pins = period.hits + period.misses; pins > 0)
    figures.hit_ratio = static_cast<double>(period.hits) / static_cast<double>(pins);
  if (operations == 0) return figures;
  // A quantile is the middle of a bucket, which may lie above every sample.
  const std::optional<double> most =
      std::chrono::duration<double, std::micro>(period.max_latency).count();
  figures.operation_p50_us = std::min(microseconds(period.latency, 0.5), most);
  figures.operation_p99_us = std::min(microseconds(period.latency, 0.99), most);
  figures.operation_p999_us = std::min(microseconds(period.latency, 0.999), most);
  figures.operation_max_us = most;
  return figures;
}

std::optional<OperationMetrics> total_of(const Measurement& run) {
  if (run.intervals.empty()) return std::nullopt;
  Period whole{.length = run.wall};
  for (const Period& interval : run.intervals) whole.add(interval);
  return figures_of(whole);
}

std::vector<IntervalMetrics> intervals_of(const Measurement& run) {
  std::vector<IntervalMetrics> intervals;
  intervals.reserve(run.intervals.size());
  for (const Period& interval : run.intervals)
    intervals.push_back({interval.start.count(), interval.length.count(), figures_of(interval)});
  return intervals;
}

}  // namespace

Metrics metrics_of(const Measurement& run, pageio::Method effective_method) {
  const auto each_second = [&](auto amount) {
    return amount == 0 ? 0.0 : static_cast<double>(amount) / run.wall.count();
  };
  const Seconds in_flight = run.read_latency.total() + run.write_latency.total();
  return {.seconds = run.wall.count(),
          .pages = run.hits + run.misses,
          .hits = run.hits,
          .misses = run.misses,
          .reads = run.reads,
          .bytes_read = run.bytes_read,
          .iops = each_second(run.reads + run.writes),
          .bytes_per_second = each_second(run.bytes_read + run.bytes_written),
          .mean_depth = each_second(in_flight.count()),  // Little's law.
          .pages_offloaded = run.pages_offloaded,
          .workers_peak = run.workers_peak,
          .cpu_seconds = run.cpu.count(),
          .caller_cpu_seconds = run.caller_cpu.count(),
          .latency_p50_us = microseconds(run.read_latency, 0.5),
          .latency_p99_us = microseconds(run.read_latency, 0.99),
          .stall_seconds = run.spill ? std::nullopt : std::optional(run.stall.count()),
          .writes = run.writes,
          .bytes_written = run.bytes_written,
          .write_stalls = run.spill ? std::nullopt : std::optional(run.write_stalls),
          .write_latency_p50_us = microseconds(run.write_latency, 0.5),
          .write_latency_p99_us = microseconds(run.write_latency, 0.99),
          .checkpoint_seconds = run.checkpoint.count(),
          .checkpoint_bytes_per_second = run.checkpoint_bytes_per_second,
          .pages_wasted = run.pages_wasted,
          .resident_before = run.resident_before,
          .spill = run.spill,
          .total = total_of(run),
          .intervals = intervals_of(run),
          .effective_method = std::string(pageio::to_string(effective_method)),
          .digest = run.digest};
}

}  // namespace aiobench
