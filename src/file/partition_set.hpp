#pragma once

#include <bit>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::detail {

// The pool's frames are divided among partitions, each with a mutex of its own.
inline constexpr std::uint32_t max_partitions = 64;

// Any thread may read it. A partition's membership changes only under that partition's mutex.
class PartitionSet {
 public:
  [[nodiscard]] std::uint64_t members() const { return members_; }

  // It writes only if something changes, so that the cache line stays shared.
  void set(std::uint32_t partition, bool is_member) {
    const std::uint64_t bit = std::uint64_t{1} << partition;
    if (((members_.load(std::memory_order_relaxed) & bit) != 0) != is_member) {
      members_.fetch_xor(bit);
    }
  }

  // The first in `set`, which must have one, in a round that begins at `partition`.
  static std::uint32_t first_from(std::uint32_t partition, std::uint64_t set) {
    const int skipped = std::countr_zero(std::rotr(set, static_cast<int>(partition)));
    return (partition + static_cast<std::uint32_t>(skipped)) % max_partitions;
  }

 private:
  os::Atomic<std::uint64_t> members_{0};
};

}  // namespace pageio::detail
