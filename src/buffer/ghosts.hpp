// Traces of evicted pages, from which replacement learns its mistakes. A trace overwrites whichever
// has its place, so the table needs no lists, and forgets a little early.
//
// A page seldom comes back to the partition that evicted it, so all partitions share the table.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "file/partition_set.hpp"
#include "os/memory.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe. A race can lose a trace, which costs at most a miss.
class Ghosts {
 public:
  struct Return {
    bool from_main;
    std::uint32_t age;  // The evictions from that queue of that partition since this page's.
  };

  explicit Ghosts(std::size_t frames) : traces_(std::bit_ceil(2 * frames)) {
    traces_.prefer_huge_pages();
  }

  // The caller has the partition's mutex.
  void add(std::uint64_t hash, std::uint32_t partition, bool from_main) {
    if (is_empty()) has_traces_ = true;
    const std::uint32_t source = (2 * partition) + (from_main ? 1 : 0);
    os::Atomic<std::uint32_t>& count = evictions(source);
    const std::uint32_t eviction = count.load(std::memory_order_relaxed) + 1;
    count.store(eviction, std::memory_order_relaxed);
    trace(hash).store({fingerprint(hash) + source, eviction}, std::memory_order_release);
  }

  void prefetch(std::uint64_t hash) {
    if (!is_empty()) os::prefetch_for_write(&trace(hash));
  }

  // Removes the page's trace, if it left one.
  std::optional<Return> take(std::uint64_t hash) {
    if (is_empty()) return std::nullopt;
    const Trace found = trace(hash).load(std::memory_order_acquire);
    const std::uint32_t source = found.mark % sources;
    if (found.mark - source != fingerprint(hash)) return std::nullopt;
    trace(hash).store({}, std::memory_order_relaxed);
    return Return{.from_main = source % 2 == 1,
                  .age = evictions(source).load(std::memory_order_relaxed) - found.eviction};
  }

 private:
  static constexpr std::uint32_t sources = 2 * max_partitions;

  struct alignas(8) Trace {
    std::uint32_t mark;
    std::uint32_t eviction;
  };

  struct alignas(os::cache_line_bytes) Evictions {
    std::array<os::Atomic<std::uint32_t>, 2> of_queue{};
  };

  // A multiple of `sources`, and never 0.
  static std::uint32_t fingerprint(std::uint64_t hash) {
    return (static_cast<std::uint32_t>(hash) * 2 * sources) + sources;
  }

  // While a pool fills, each look at the untouched table would miss the CPU's caches.
  [[nodiscard]] bool is_empty() const { return !has_traces_.load(std::memory_order_relaxed); }

  os::Atomic<Trace>& trace(std::uint64_t hash) {
    return traces_[hash >> (64 - std::countr_zero(traces_.size()))];
  }
  os::Atomic<std::uint32_t>& evictions(std::uint32_t source) {
    return evictions_[source / 2].of_queue[source % 2];
  }

  os::ZeroedArray<os::Atomic<Trace>> traces_;
  os::Atomic<bool> has_traces_{false};
  std::array<Evictions, max_partitions> evictions_{};
};

}  // namespace pageio::detail
