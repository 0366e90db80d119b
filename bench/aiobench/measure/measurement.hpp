// What one timed run observed.
#pragma once

#include <pageio/pageio.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "aiobench/measure/timeline.hpp"
#include "aiobench/measure/timing.hpp"

namespace aiobench {

// The number of requests for each bound in bytes. A bound is 0 or a power of two, and counts the
// values above the bound before it.
using Histogram = std::map<std::uint64_t, std::uint64_t>;

// As pageio issued them. The kernel may merge or split them further.
struct IssuedRequests {
  Histogram sizes{};
  Histogram distances{};  // From the end of the request before.
};

struct SpillMetrics {
  double write_seconds = 0;
  double read_seconds = 0;
  double read_cpu_seconds = 0;  // Without the workers'.
  std::uint64_t file_peak_bytes = 0;
  std::uint64_t memory_peak_bytes = 0;
  IssuedRequests reads{};
  IssuedRequests writes{};
};

struct Measurement {
  Seconds wall{};
  Seconds cpu{};  // Of the process and its workers.
  Seconds caller_cpu{};
  Seconds stall{};
  Seconds checkpoint{};  // The last part of `wall`.
  // Of those beside a mixed load, while they ran.
  std::optional<double> checkpoint_bytes_per_second{};
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t reads = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t writes = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t write_stalls = 0;
  std::uint64_t pages_offloaded = 0;
  std::uint32_t workers_peak = 0;
  pageio::LatencyHistogram read_latency{};
  pageio::LatencyHistogram write_latency{};
  std::uint64_t digest = 0;
  std::optional<std::uint64_t> pages_wasted{};
  std::optional<double> resident_before{};
  std::optional<SpillMetrics> spill{};
  std::vector<Period> intervals{};  // Empty unless the run had a fixed duration.
  std::vector<pageio::Error> errors{};
};

// Sets the wall time and the CPU times.
void time_on_this_thread(Measurement& run, const std::function<void()>& work);

// Adds what happened between two snapshots.
void add_difference(Measurement& run, const pageio::PoolStats& before,
                    const pageio::PoolStats& after);

}  // namespace aiobench
