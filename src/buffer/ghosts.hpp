// Traces of evicted pages, from which replacement learns its mistakes. A trace overwrites whichever
// has its place, so the table needs no lists, and forgets a little early.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "os/memory.hpp"

namespace pageio::detail {

// Not thread-safe.
class Ghosts {
 public:
  struct Return {
    bool from_main;
    std::uint32_t age;  // The evictions from that queue since this page's.
  };

  explicit Ghosts(std::size_t frames) : traces_(std::bit_ceil(2 * frames)) {}

  void add(std::uint64_t hash, bool from_main) {
    trace(hash) = {.mark = fingerprint(hash) + from_main, .eviction = ++evictions_[from_main]};
  }

  // Removes the page's trace, if it left one.
  std::optional<Return> take(std::uint64_t hash) {
    Trace& found = trace(hash);
    const bool from_main = found.mark % 2 == 1;
    if (found.mark - from_main != fingerprint(hash)) return std::nullopt;
    found.mark = 0;
    return Return{.from_main = from_main, .age = evictions_[from_main] - found.eviction};
  }

 private:
  struct Trace {
    std::uint32_t mark;
    std::uint32_t eviction;
  };

  // Even, and never 0.
  static std::uint32_t fingerprint(std::uint64_t hash) {
    return (static_cast<std::uint32_t>(hash) * 4) + 2;
  }

  Trace& trace(std::uint64_t hash) {
    return traces_[hash >> (64 - std::countr_zero(traces_.size()))];
  }

  os::ZeroedArray<Trace> traces_;
  std::array<std::uint32_t, 2> evictions_{};
};

}  // namespace pageio::detail
