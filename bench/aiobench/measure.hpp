// One timed run of one configuration.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "aiobench/config.hpp"
#include "aiobench/data_file.hpp"
#include "aiobench/workload.hpp"

namespace aiobench {

using Seconds = std::chrono::duration<double>;

struct Measurement {
  Seconds wall{};
  Seconds cpu{};  // Of the process and its workers.
  Seconds caller_cpu{};
  Seconds stall{};
  Seconds checkpoint{};  // The last part of `wall`.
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
  std::optional<double> resident_before{};
  std::vector<pageio::Error> errors{};
};

template <class Work>
Seconds time_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

// The pool that a configuration gets if it names no size.
std::uint64_t default_pool_bytes(const Config& config, const Workload& workload);

// A fresh pool with the data file open in it.
struct Rig {
  // `config.pool_bytes` must be set.
  static pageio::Result<Rig> open(const Config& config, const DataFile& data,
                                  const std::filesystem::path& worker_path = {});

  pageio::BufferPool pool;
  pageio::File file;
};

// Runs a thread for each client, and then a checkpoint if they wrote. For Cache::warm they first
// read the same pages. Calls `before_timing` last thing before the clock starts.
Measurement measure(
    const Rig& rig, const Config& config, const Workload& workload,
    const std::function<void()>& before_timing = [] {});

}  // namespace aiobench
