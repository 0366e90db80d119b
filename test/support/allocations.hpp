// Counts and refuses calls of operator new. Only programs that link allocations.cpp have it.
#pragma once

#include <cstdint>

namespace pageio::test {

std::uint64_t allocations_of_this_thread();

// While it lives, the nth allocation of any thread fails; with `lasting`, all later ones too.
class AllocationFailure {
 public:
  AllocationFailure(std::int64_t nth, bool lasting);
  AllocationFailure(const AllocationFailure&) = delete;
  AllocationFailure& operator=(const AllocationFailure&) = delete;
  ~AllocationFailure();

  static bool has_struck();  // Since the last one was made.
};

}  // namespace pageio::test
