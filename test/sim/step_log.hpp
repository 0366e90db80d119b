// A thread's last steps, for the report of a failure.
#pragma once

#include <array>
#include <cstdint>
#include <ostream>

#include "sim/scheduler.hpp"

namespace pageio::sim {

class StepLog {
 public:
  struct Entry {
    std::uint64_t number;  // Among the steps of all threads.
    Step kind;
    const void* object;
    const void* return_address;
  };

  void add(const Entry& entry) { entries_[count_++ % entries_.size()] = entry; }

  // One line for each, with its place in the source, which it asks addr2line for.
  void print(std::ostream& out) const;

 private:
  std::array<Entry, 8> entries_{};
  std::uint64_t count_ = 0;
};

}  // namespace pageio::sim
