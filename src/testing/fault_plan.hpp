// Which requests a simulated disk spoils.
#pragma once

#include <pageio/simulated_disk.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "testing/prng.hpp"

namespace pageio::detail {

// Not thread-safe.
class FaultPlan {
 public:
  void add(DiskFault fault, std::uint64_t nth) { appointments_.push_back({fault, nth}); }
  void set_rate(DiskFault fault, double probability) { rates_[fault] = probability; }
  [[nodiscard]] std::uint64_t count() const { return count_; }

  // Of two faults that are due at one request, the second waits for the next.
  std::optional<DiskFault> choose(IoOperation operation, bool grows_file, Prng& prng) {
    std::optional<DiskFault> chosen;
    for (auto next = appointments_.begin(); next != appointments_.end();) {
      const bool counts = can_strike(next->fault, operation, grows_file);
      if (counts && next->countdown <= 1 && !chosen) {
        chosen = next->fault;
        next = appointments_.erase(next);
        continue;
      }
      if (counts && next->countdown > 1) --next->countdown;
      ++next;
    }
    for (const auto& [fault, rate] : rates_) {
      if (!chosen && can_strike(fault, operation, grows_file) && prng.chance(rate)) chosen = fault;
    }
    if (chosen) ++count_;
    return chosen;
  }

 private:
  struct Appointment {
    DiskFault fault;
    std::uint64_t countdown;
  };

  static bool can_strike(DiskFault fault, IoOperation operation, bool grows_file) {
    const bool writes = operation == IoOperation::write;
    switch (fault) {
      case DiskFault::no_space: return writes || grows_file;
      case DiskFault::short_transfer:
      case DiskFault::flipped_bit: return writes || operation == IoOperation::read;
      case DiskFault::misdirected_write: return writes;
      default: return true;
    }
  }

  std::vector<Appointment> appointments_;
  std::map<DiskFault, double> rates_;
  std::uint64_t count_ = 0;
};

}  // namespace pageio::detail
