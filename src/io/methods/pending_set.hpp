#pragma once

#include <pageio/io_method.hpp>

#include <cstdint>
#include <optional>
#include <vector>

#include "os/primitives.hpp"

namespace pageio::detail {

// The requests whose completion is still to be handed over. Thread-safe and lock-free.
class PendingSet {
 public:
  explicit PendingSet(std::uint32_t slots) : entries_(slots) {}

  void add(RequestId id) { entries_[id.slot].store(entry(id), std::memory_order_release); }

  [[nodiscard]] bool contains(RequestId id) const { return entries_[id.slot] == entry(id); }

  [[nodiscard]] std::optional<RequestId> in_slot(std::uint32_t slot) const {
    const std::uint64_t found = entries_[slot];
    if (found == 0) return std::nullopt;
    return RequestId{.slot = slot, .serial = static_cast<std::uint32_t>(found >> 1)};
  }

  // True for exactly one caller.
  bool take(RequestId id) {
    std::uint64_t expected = entry(id);
    return entries_[id.slot].compare_exchange_strong(expected, 0);
  }

 private:
  static std::uint64_t entry(RequestId id) { return (std::uint64_t{id.serial} << 1) | 1; }

  std::vector<os::Atomic<std::uint64_t>> entries_;
};

}  // namespace pageio::detail
