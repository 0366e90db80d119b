// The counters behind IoStats, for a whole pool and for each of its files.
//
// A file's histograms are too large to have a copy for each thread, and one copy would be written
// by every request. So each thread collects its finished requests, and adds them to their files'
// totals 64 at a time. Whoever asks for statistics first adds what all threads have collected.
#pragma once

#include <pageio/stats.hpp>

#include <array>
#include <chrono>
#include <cstdint>

#include "io/file_io_totals.hpp"
#include "io/transfer.hpp"
#include "os/lock.hpp"
#include "os/memory.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe.
class IoCounters {
 public:
  // The totals of the transfer's file must last until the next `flush`.
  void count(const Transfer& transfer, std::chrono::nanoseconds latency);
  void flush();

  [[nodiscard]] IoStats of_all_files();
  [[nodiscard]] IoStats of_file(const FileIoTotals& file);

 private:
  struct Record {
    template <class Totals>  // IoStats or FileIoTotals.
    void add_to(Totals& stats) const;

    FileIoTotals* file;  // It may be null.
    std::chrono::nanoseconds latency;
    std::uint32_t bytes;
    std::uint32_t retries;
    std::uint32_t pages_offloaded;
    IoOperation operation;
    bool failed;
    bool cancelled;
  };

  // The large part of a shard, which takes memory only once a thread uses it.
  struct alignas(os::cache_line_bytes) Collected {
    std::array<Record, 64> records;
    IoStats totals;  // Of the records that have been flushed.
  };

  struct alignas(os::cache_line_bytes) Shard {
    os::Mutex mutex{os::LockRank::io_counters};  // It also guards the shard's Collected.
    std::uint32_t record_count GUARDED_BY(mutex) = 0;
    bool is_used GUARDED_BY(mutex) = false;
  };

  struct alignas(os::cache_line_bytes) FileLock {
    os::Mutex mutex{os::LockRank::file_io_totals};
  };

  void flush(Shard& shard, Collected& collected) REQUIRES(shard.mutex);
  os::Mutex& mutex_of(const FileIoTotals& file) {
    return file_locks_[file.id % file_locks_.size()].mutex;
  }

  std::array<FileLock, 16> file_locks_;  // Each guards the totals of many files.
  std::array<Shard, os::shard_count> shards_;
  os::ZeroedArray<Collected> collected_{os::shard_count};
};

}  // namespace pageio::detail
