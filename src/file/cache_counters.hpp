// The counters behind a file's CacheStats. All that they count also goes into the pool's, so that
// the pool's statistics cost the same however many files it has.
#pragma once

#include <pageio/stats.hpp>

#include <chrono>
#include <cstdint>

#include "os/thread_counter.hpp"

namespace pageio::detail {

// Thread-safe.
class CacheCounters {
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
  };

  explicit CacheCounters(os::ThreadCounters& pool) : of_pool(pool) {}

  [[gnu::always_inline]] void add(Counter counter, std::uint64_t amount = 1) {
    of_file.add(counter, amount);
    of_pool.add(counter, amount);
  }

  void add_stall(Counter kind, std::chrono::nanoseconds length) {
    if (length.count() == 0) return;
    add(kind);
    add(stall_nanoseconds, static_cast<std::uint64_t>(length.count()));
  }

  static CacheStats stats_of(const os::ThreadCounters& counters) {
    const os::ThreadCounters::Totals totals = counters.totals();
    return {.hits = totals[hits],
            .misses = totals[misses],
            .evictions = totals[evictions],
            .look_ahead_used = totals[look_ahead_used],
            .look_ahead_wasted = totals[look_ahead_wasted],
            .read_stalls = totals[read_stalls],
            .write_stalls = totals[write_stalls],
            .stall_time = std::chrono::nanoseconds(totals[stall_nanoseconds])};
  }

  os::ThreadCounters& of_pool;
  os::ThreadCounters of_file;
};

}  // namespace pageio::detail
