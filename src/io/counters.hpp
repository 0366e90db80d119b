// The counts behind IoStats and CacheStats, of a file or of a whole pool or tape set.
//
// What a file counts goes into its pool's counters too, so that the pool's statistics cost the same
// however many files it has. Each thread counts in memory of its own.
//
// A file's histograms of latencies are too large for that, and a single copy would be written by
// every request. So each shard collects latencies, and adds them to their files 64 at a time.
#pragma once

#include <pageio/stats.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "io/transfer.hpp"
#include "os/lock.hpp"
#include "os/memory.hpp"
#include "os/shard.hpp"
#include "os/thread_counter.hpp"

namespace pageio::detail {

// Thread-safe.
class Counters {
 public:
  enum Counter : std::uint8_t {
    hits,  // It is the first, where an optimistic hit counts itself.
    misses,
    evictions,
    look_ahead_used,
    look_ahead_wasted,
    read_stalls,
    write_stalls,
    stall_nanoseconds,
    unmarked_changes,
    pages_repaired,
    reads,
    bytes_read,
    writes,
    bytes_written,
    retries,
    pages_offloaded,
    syncs,
    failures,
    reads_cancelled,
    counter_count
  };
  static_assert(counter_count <= os::ThreadCounters::count);

  [[nodiscard]] std::optional<std::uint32_t> place() const { return counts_.place(); }
  [[nodiscard]] std::uint64_t get(Counter counter) const { return counts_.totals()[counter]; }
  [[nodiscard]] CacheStats cache_stats() const;

 private:
  friend class PoolCounters;
  friend class FileCounters;

  [[nodiscard]] IoStats io_stats_without_latencies() const;
  void count_without_latency(const Transfer& transfer);

  os::ThreadCounters counts_;
};

class PoolCounters final : public Counters {
 public:
  // For the transfer's file too, whose counters must last until the next `flush`.
  void count(const Transfer& transfer, std::chrono::nanoseconds latency);
  void flush();
  [[nodiscard]] IoStats io_stats();
  [[nodiscard]] IoStats io_stats_of(const FileCounters& file);

 private:
  struct Sample {
    FileCounters* file;
    std::chrono::nanoseconds latency;
    bool is_write;
  };

  // The large part of a shard, which takes memory only once a thread uses it.
  struct alignas(os::cache_line_bytes) Latencies {
    std::array<LatencyHistogram, 2> of_pool;  // Of reads, and of writes.
    std::array<Sample, 64> for_files;
  };

  struct alignas(os::cache_line_bytes) Shard {
    os::Mutex mutex{os::LockRank::latency_shard};  // It also guards the shard's Latencies.
    std::uint32_t samples GUARDED_BY(mutex) = 0;
  };

  void flush(Shard& shard, const Latencies& latencies) REQUIRES(shard.mutex);

  std::array<Shard, os::shard_count> shards_;
  os::Atomic<std::uint64_t> used_shards_{0};  // A bit for each.
  os::ZeroedArray<Latencies> latencies_{os::shard_count};
  os::Mutex files_mutex_{os::LockRank::file_latencies};
};

class FileCounters final : public Counters {
 public:
  explicit FileCounters(PoolCounters& pool) : of_pool(pool) {}

  [[gnu::always_inline]] void add(Counter counter, std::uint64_t amount = 1) {
    counts_.add(counter, amount);
    of_pool.counts_.add(counter, amount);
  }

  void add_stall(Counter kind, std::chrono::nanoseconds length) {
    if (length.count() == 0) return;
    add(kind);
    add(stall_nanoseconds, static_cast<std::uint64_t>(length.count()));
  }

  PoolCounters& of_pool;

 private:
  friend class PoolCounters;

  // A histogram takes 2.5 KiB, and a pool may have tens of thousands of files. So the first
  // latencies are kept as they are. If there is no memory for more, they are left out.
  struct Latencies {
    void add(std::chrono::nanoseconds latency) noexcept;
    [[nodiscard]] LatencyHistogram histogram() const;

    static constexpr std::chrono::nanoseconds unused = std::chrono::nanoseconds::min();
    std::array<std::chrono::nanoseconds, 2> first{unused, unused};
    std::unique_ptr<LatencyHistogram> rest;
  };

  std::array<Latencies, 2> latencies_;  // Of reads, and of writes. The pool's mutex guards them.
};

}  // namespace pageio::detail
