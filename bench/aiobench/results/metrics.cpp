#include "aiobench/results/metrics.hpp"

namespace aiobench {
namespace {

std::optional<double> microseconds(const pageio::LatencyHistogram& latency, double share) {
  if (latency.count() == 0) return std::nullopt;
  return std::chrono::duration<double, std::micro>(latency.quantile(share)).count();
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
          .resident_before = run.resident_before,
          .spill = run.spill,
          .effective_method = std::string(pageio::to_string(effective_method)),
          .digest = run.digest};
}

}  // namespace aiobench
