// The counters behind CacheStats. Threads are spread over many copies, so that a hit does not write
// to a cache line that other threads want.
#pragma once

#include <pageio/stats.hpp>

#include <array>
#include <chrono>
#include <cstdint>

#include "os/shard.hpp"
#include "os/thread_counter.hpp"

namespace pageio::detail {

// Thread-safe.
class CacheCounters {
 public:
  enum Counter : std::uint8_t {
    hits,
    misses,
    evictions,
    look_ahead_used,
    look_ahead_wasted,
    read_stalls,
    write_stalls,
    stall_nanoseconds,
  };

  void add(Counter counter, std::uint64_t amount = 1) {
    copies_[os::thread_shard()][counter].fetch_add(amount, std::memory_order_relaxed);
  }

  void add_stall(Counter kind, std::chrono::nanoseconds length) {
    if (length.count() == 0) return;
    add(kind);
    add(stall_nanoseconds, static_cast<std::uint64_t>(length.count()));
  }

  void add_to(CacheStats& stats) const {
    stats.hits += optimistic_hits.total();
    for (const Copy& copy : copies_) {
      stats.hits += copy[hits];
      stats.misses += copy[misses];
      stats.evictions += copy[evictions];
      stats.look_ahead_used += copy[look_ahead_used];
      stats.look_ahead_wasted += copy[look_ahead_wasted];
      stats.read_stalls += copy[read_stalls];
      stats.write_stalls += copy[write_stalls];
      stats.stall_time += std::chrono::nanoseconds(copy[stall_nanoseconds].load());
    }
  }

  // An atomic addition would keep one such hit from overlapping the next.
  os::ThreadCounter optimistic_hits;

 private:
  using Copy = std::array<os::Atomic<std::uint64_t>, stall_nanoseconds + 1>;
  static_assert(sizeof(Copy) == os::cache_line_bytes);

  alignas(os::cache_line_bytes) std::array<Copy, os::shard_count> copies_{};
};

}  // namespace pageio::detail
