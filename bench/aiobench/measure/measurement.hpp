// One timed run of one configuration.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "aiobench/config/config.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/workloads/common/access_pattern.hpp"

namespace aiobench {

using Seconds = std::chrono::duration<double>;

// Requests by a power of two: entry n counts values up to 2^(n-1), and entry 0 those of 0.
using Log2Histogram = std::array<std::uint64_t, 64>;

// As pageio issued them. The kernel may merge or split them further.
struct IssuedRequests {
  Log2Histogram sizes{};
  Log2Histogram distances{};  // From the end of the request before.
};

struct SpillFigures {
  Seconds writing{};
  Seconds reading{};
  std::uint64_t file_peak_bytes = 0;
  std::uint64_t memory_peak_bytes = 0;
  IssuedRequests reads{};
  IssuedRequests writes{};
};

struct Measurement {
  pageio::Method method = pageio::Method::sync;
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
  std::optional<SpillFigures> spill{};
  std::vector<pageio::Error> errors{};
};

template <class Work>
Seconds time_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

Seconds cpu_time(clockid_t clock);

// Sets the wall time and the CPU times.
void time_on_this_thread(Measurement& run, const std::function<void()>& work);

// Adds what happened between two snapshots.
void add_difference(Measurement& run, const pageio::PoolStats& before,
                    const pageio::PoolStats& after);

// Runs `body(index, meet)` on each of `count` threads. `at_meeting` runs whenever all have called
// `meet`. Neither may throw.
void run_together(std::size_t count, const std::function<void()>& at_meeting,
                  const std::function<void(std::size_t, const std::function<void()>&)>& body);

pageio::IoOptions io_options(const Config& config, const std::filesystem::path& worker_path);

// What `automatic` comes to on this machine; any other method is itself. It opens a pool of its own
// to ask, because one that runs on a MethodTap only says `custom`.
pageio::Method effective_method(const pageio::IoOptions& io);

// The pool that a configuration gets if it names no size.
std::uint64_t default_pool_bytes(const Config& config, const AccessPattern& pattern);

// A fresh pool with the data file open in it.
struct Rig {
  // `config.pool_bytes` must be set.
  static pageio::Result<Rig> open(const Config& config, const DataFile& data,
                                  const pageio::IoOptions& io);
  static pageio::Result<Rig> open(const Config& config, const DataFile& data) {
    return open(config, data, io_options(config, {}));
  }

  pageio::BufferPool pool;
  pageio::File file;
};

// Runs a thread for each client, and then a checkpoint if they wrote. For Cache::warm they first
// read the same pages. Calls `before_timing` last thing before the clock starts.
Measurement measure(
    const Rig& rig, const Config& config, const AccessPattern& pattern,
    const std::function<void()>& before_timing = [] {});

}  // namespace aiobench
