// What is kept of one run. docs/aiobench.md gives the meaning of each field, under the same name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "aiobench/measure/measurement.hpp"

namespace aiobench {

struct Metrics {
  double seconds = 0;
  std::uint64_t pages = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t reads = 0;
  std::uint64_t bytes_read = 0;
  double iops = 0;
  double bytes_per_second = 0;
  double mean_depth = 0;
  std::uint64_t pages_offloaded = 0;
  std::uint32_t workers_peak = 0;
  double cpu_seconds = 0;
  double caller_cpu_seconds = 0;
  std::optional<double> latency_p50_us{};
  std::optional<double> latency_p99_us{};
  std::optional<double> stall_seconds{};
  std::uint64_t writes = 0;
  std::uint64_t bytes_written = 0;
  std::optional<std::uint64_t> write_stalls{};
  std::optional<double> write_latency_p50_us{};
  std::optional<double> write_latency_p99_us{};
  double checkpoint_seconds = 0;
  std::optional<double> resident_before{};
  std::optional<SpillMetrics> spill{};
  std::string effective_method{};
  std::uint64_t digest = 0;
};

Metrics metrics_of(const Measurement& run, pageio::Method effective_method);

}  // namespace aiobench
