// Hands out the numbers below some bound, for request slots and gap pages.
//
// The numbers are bits in groups, and each group has a cache line to itself. A thread looks in its
// own group first, so threads that need only a few numbers each never meet, and one that needs many
// can still have them all.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe and lock-free.
class FreeSet {
 public:
  // Every eighth number, and the last, is kept for callers who ask for Part::all.
  enum class Part : std::uint8_t { unreserved, all };

  explicit FreeSet(std::uint32_t count)
      : group_size_(std::clamp(std::bit_ceil(count) / os::shard_count, 16U, 64U)),
        groups_((count + group_size_ - 1) / group_size_) {
    for (std::uint32_t number = 0; number < count; ++number) {
      const bool is_reserved = number % 8 == 7 || (number == count - 1 && number > 0);
      Group& group = groups_[number / group_size_];
      group.all |= bit_of(number);
      if (!is_reserved) group.unreserved |= bit_of(number);
    }
  }

  // Takes up to `wanted` numbers, calls `use(number)` for each, and returns how many there were.
  template <class Use>
  std::uint32_t take(std::uint32_t wanted, Part part, Use use) {
    const auto count = static_cast<std::uint32_t>(groups_.size());
    std::uint32_t left = wanted;
    std::uint32_t index = wanted == 0 || count == 0 ? 0 : os::thread_shard() % count;
    for (std::uint32_t tried = 0; tried < count && left > 0; ++tried) {
      const std::uint64_t bits = groups_[index].take(left, part);
      for_each_in(index, bits, use);
      left -= static_cast<std::uint32_t>(std::popcount(bits));
      index = index + 1 == count ? 0 : index + 1;
    }
    return wanted - left;
  }

  void give_back(std::uint32_t number) {
    groups_[number / group_size_].taken.fetch_and(~bit_of(number));
  }

  [[nodiscard]] bool has_free() const {
    return std::ranges::any_of(groups_,
                               [](const Group& group) { return group.taken.load() != group.all; });
  }

  // Calls `visit(number)` for each number that is taken throughout the call, and perhaps for
  // others.
  template <class Visit>
  void for_each_taken(Visit visit) const {
    for (std::uint32_t index = 0; index < groups_.size(); ++index) {
      for_each_in(index, groups_[index].taken.load(), visit);
    }
  }

 private:
  struct alignas(os::cache_line_bytes) Group {
    // Takes the lowest free bits, so that few slots are ever touched.
    std::uint64_t take(std::uint32_t wanted, Part part) {
      for (std::uint64_t seen = taken.load(std::memory_order_relaxed);;) {
        const std::uint64_t free = (part == Part::all ? all : unreserved) & ~seen;
        std::uint64_t rest = free;
        for (std::uint32_t i = 0; i < wanted && rest != 0; ++i) rest &= rest - 1;
        const std::uint64_t chosen = free - rest;
        if (chosen == 0 || taken.compare_exchange_weak(seen, seen | chosen)) return chosen;
      }
    }

    os::Atomic<std::uint64_t> taken{0};
    std::uint64_t all = 0;
    std::uint64_t unreserved = 0;
  };

  [[nodiscard]] std::uint64_t bit_of(std::uint32_t number) const {
    return std::uint64_t{1} << (number & (group_size_ - 1));
  }

  template <class Visit>
  void for_each_in(std::uint32_t group, std::uint64_t bits, Visit& visit) const {
    for (; bits != 0; bits &= bits - 1) {
      visit((group * group_size_) + static_cast<std::uint32_t>(std::countr_zero(bits)));
    }
  }

  const std::uint32_t group_size_;  // A power of two.
  std::vector<Group> groups_;
};

}  // namespace pageio::detail
