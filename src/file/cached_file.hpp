// The part of an open file that the frames know about.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "base/index_list.hpp"
#include "file/cache_counters.hpp"
#include "file/lsns.hpp"

namespace pageio::detail {

struct CachedFile {
  CachedFile(std::uint64_t number, bool may_write, std::span<Link> links)
      : id(number), key_base(id * 0xD6E8FEB86659FD93), writable(may_write), frames(links) {}

  // Multiplying by the golden ratio spreads consecutive blocks with hardly a collision.
  [[nodiscard]] std::uint64_t hash(BlockNumber block) const {
    return (key_base + block) * 0x9E3779B97F4A7C15;
  }

  const std::uint64_t id;
  const std::uint64_t key_base;
  const bool writable;
  std::atomic<bool> closed{false};
  std::atomic<bool> dropped_unwritten{false};  // It is being closed without writing.
  std::atomic<bool> sync_failed{false};        // What the file holds may be stale.
  std::atomic<BlockNumber> block_count{0};     // It falls only under FrameStore's mutex.
  std::atomic<BlockNumber> zeros_from{0};      // Later blocks have never been written.
  alignas(64) IndexList frames;                // Guarded by FrameStore's mutex.
  LeastLsn unsynced;  // Of pages that were written, or dropped while dirty.
  mutable CacheCounters counters;
};

}  // namespace pageio::detail
