// Counters to which each thread adds in memory of its own, without an atomic instruction.
//
// Every thread that counts has a table, in `this_thread_counts`, and each set of counters has the
// same place in all of them. A table takes memory only where its thread has counted. It is never
// freed or cleared: a later thread takes it over.
#pragma once

#include <pageio/detail/page_index.hpp>

#include <array>
#include <cstdint>
#include <optional>

#include "os/primitives.hpp"

namespace pageio::os {

// Thread-safe. It takes no lock, so a fork at any moment leaves it usable.
class ThreadCounters {
 public:
  static constexpr std::uint32_t count = 19;
  using Totals = std::array<std::uint64_t, count>;

  // Gives the calling thread a table, unless it has one. False if there is no memory.
  static bool prepare_this_thread() noexcept;

  ThreadCounters() noexcept;
  ThreadCounters(const ThreadCounters&) = delete;
  ThreadCounters& operator=(const ThreadCounters&) = delete;
  ~ThreadCounters();

  [[gnu::always_inline]] void add(std::uint32_t counter, std::uint64_t amount) noexcept {
    if (place_ && (detail::this_thread_counts.counts != nullptr || prepare_this_thread()))
        [[likely]] {
      detail::this_thread_counts.add(*place_ + counter, amount);
    } else {
      shared_[counter].fetch_add(amount, std::memory_order_relaxed);
    }
  }

  // Where the first counter is in each table. None if the process had 65,536 sets already.
  [[nodiscard]] std::optional<std::uint32_t> place() const { return place_; }
  [[nodiscard]] Totals totals() const;

 private:
  [[nodiscard]] Totals in_tables() const;

  const std::optional<std::uint32_t> place_;
  // What could not be counted in a table, less what the place held from its earlier owners.
  std::array<Atomic<std::uint64_t>, count> shared_;
};

}  // namespace pageio::os
