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

  // Of one file, or of all. The common events fill a thread's cache line.
  struct Totals {
    os::ThreadCounters common;
    os::Atomic<std::uint64_t> unmarked_changes{0};
  };

  explicit CacheCounters(Totals& pool) : of_pool(pool) {}

  [[gnu::always_inline]] void add(Counter counter, std::uint64_t amount = 1) {
    of_file.common.add(counter, amount);
    of_pool.common.add(counter, amount);
  }

  void add_stall(Counter kind, std::chrono::nanoseconds length) {
    if (length.count() == 0) return;
    add(kind);
    add(stall_nanoseconds, static_cast<std::uint64_t>(length.count()));
  }

  void add_unmarked_change() {
    ++of_file.unmarked_changes;
    ++of_pool.unmarked_changes;
  }

  static CacheStats stats_of(const Totals& counters) {
    const os::ThreadCounters::Totals totals = counters.common.totals();
    return {.hits = totals[hits],
            .misses = totals[misses],
            .evictions = totals[evictions],
            .look_ahead_used = totals[look_ahead_used],
            .look_ahead_wasted = totals[look_ahead_wasted],
            .read_stalls = totals[read_stalls],
            .write_stalls = totals[write_stalls],
            .stall_time = std::chrono::nanoseconds(totals[stall_nanoseconds]),
            .unmarked_changes = counters.unmarked_changes};
  }

  Totals& of_pool;
  Totals of_file;
};

}  // namespace pageio::detail
