// Snapshots of counters. All are plain values.
#pragma once

#include <pageio/io_options.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace pageio {

// Durations in buckets an eighth of a power of two wide. Not thread-safe.
class PAGEIO_API LatencyHistogram {
 public:
  void add(std::chrono::nanoseconds latency) noexcept;

  LatencyHistogram& operator+=(const LatencyHistogram& other) noexcept;

  // Leaves what was added since `earlier`, a snapshot of the same histogram.
  LatencyHistogram& operator-=(const LatencyHistogram& earlier) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept;
  [[nodiscard]] std::chrono::nanoseconds total() const noexcept { return total_; }

  // The latency that `share` (0 to 1) of the samples do not exceed, within 7%; 0 without samples.
  [[nodiscard]] std::chrono::nanoseconds quantile(double share) const noexcept;

 private:
  static constexpr std::size_t bucket_count = 320;

  std::array<std::uint64_t, bucket_count> buckets_{};
  std::chrono::nanoseconds total_{};
};

// Finished requests, since the pool or the file opened. A request counts once, however often it was
// retried.
struct IoStats {
  std::uint64_t reads = 0;
  std::uint64_t bytes_read = 0;  // Gaps included.
  std::uint64_t writes = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t retries = 0;
  std::uint64_t pages_offloaded = 0;  // Read and verified, or stamped and written, by workers.
  LatencyHistogram read_latency{};    // From submission until the host saw the completion.
  LatencyHistogram write_latency{};
  std::uint64_t syncs = 0;
  std::uint64_t failures = 0;  // Requests that ended in an error, whether or not a caller waited.
  // Reads that were abandoned before they began. They count nowhere else.
  std::uint64_t reads_cancelled = 0;
};

// Since the pool or the file opened.
struct CacheStats {
  std::uint64_t hits = 0;                 // Pins and optimistic reads that started no read.
  std::uint64_t misses = 0;               // The others, those of streams included.
  std::uint64_t evictions = 0;            // Pages that made room for others.
  std::uint64_t look_ahead_used = 0;      // Pages that were read ahead, and then pinned.
  std::uint64_t look_ahead_wasted = 0;    // Those that left the pool first.
  std::uint64_t read_stalls = 0;          // Times that a caller waited for a read.
  std::uint64_t write_stalls = 0;         // Times that one waited for a write, to get a frame.
  std::chrono::nanoseconds stall_time{};  // The length of both kinds.
  // Changes to clean pages that caused no write, because the pool uses LSNs and they had no
  // `mark_dirty`. Unless your engine leaves hints unmarked on purpose, each is a bug.
  std::uint64_t unmarked_changes = 0;
  std::uint64_t pages_repaired = 0;  // Torn ones, when their files were opened.
};

struct WorkerStats {
  std::uint32_t running = 0;
  std::uint32_t peak = 0;
  std::uint64_t replaced = 0;           // Workers that died or were killed.
  std::chrono::nanoseconds cpu_time{};  // Of worker processes, past and present.
  std::vector<int> process_ids{};       // Empty where workers are threads.
  std::string last_failure{};           // The reason for the last failed start.
};

struct PoolStats {
  IoStats io{};
  WorkerStats workers{};
  CacheStats cache{};
};

// What the process has learnt about a device. See docs/reference/reading.md.
struct DeviceStats {
  // Of a demand read that meets no bulk work. 0 until there has been one.
  std::chrono::nanoseconds quiet_read_latency{};
  // How many requests of up to 48 KiB each stream, tape or checkpoint may now have in flight. 0
  // while no demand reads call for a limit.
  std::uint32_t bulk_depth = 0;
};

struct FileStats {
  IoStats io{};
  CacheStats cache{};
  DeviceStats device{};
};

// A request that was submitted, and whose completion nobody has seen.
struct RequestInFlight {
  IoOperation operation = IoOperation::read;
  std::filesystem::path path{};
  std::uint64_t offset = 0;  // In bytes.
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds age{};
};

// Since the stream was made; `reset` does not clear them.
struct StreamStats {
  std::uint64_t hits = 0;                 // Pages that needed no read of their own.
  std::uint64_t misses = 0;               // The other pages.
  std::chrono::nanoseconds stall_time{};  // The time that `next` waited for reads.
};

}  // namespace pageio
