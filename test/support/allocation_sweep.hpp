// Fails each allocation of a workload in turn, on whichever thread it is made.
#pragma once

#include <iostream>
#include <new>

#include "support/allocations.hpp"
#include "support/rig.hpp"

namespace pageio::test {

class AllocationSweep : public EveryMethod {
 protected:
  // Only `work` runs short of memory: once, and then for good. It must not allocate outside
  // `attempt`, and reports through `require_that`.
  void sweep(const std::function<void()>& prepare, const std::function<void()>& work,
             const std::function<void()>& verify) {
    const Holdings before = holdings();
    const auto stride = static_cast<std::int64_t>(sweep_stride());
    for (const bool lasting : {false, true}) {
      std::int64_t nth = 1 - stride;
      do {
        nth += stride;
        SCOPED_TRACE(std::to_string(nth) + (lasting ? " and later" : ""));
        prepare();
        {
          const AllocationFailure failing(nth, lasting);
          work();
        }
        ASSERT_EQ(broken_line_.load(), 0) << "the requirement on this line of the test was not met";
        verify();
        ASSERT_FALSE(HasFailure());
        file = {};
        pool = {};
        // A helper thread may be the last to let go of the pool.
        wait_until([&] { return holdings() == before; });
      } while (AllocationFailure::has_struck());
      EXPECT_GT(nth, 5);
      std::cout << nth - 1 << " allocations\n";
    }
  }

  // False if the call ran out of memory. Any other failure but `allowed` fails the test.
  template <class Call>
  bool attempt(Call call, std::error_code allowed = {},
               std::source_location place = std::source_location::current()) try {
    const std::error_code code = code_of(call());
    require_that(!code || code == allowed || code == Errc::out_of_memory, place);
    return !code;
  } catch (const std::bad_alloc&) {
    return false;
  }

  void require_that(bool holds, std::source_location place = std::source_location::current()) {
    if (!holds) broken_line_ = place.line();
  }

 private:
  std::atomic<std::uint32_t> broken_line_ = 0;
};

inline const auto methods_that_allocate_differently = testing::Values(
    Variant{"sync", {.method = Method::sync}},
    Variant{"worker", {.method = Method::worker, .io_workers = 1, .always_offload = true}},
    Variant{"io_uring", {.method = Method::io_uring}});

}  // namespace pageio::test
