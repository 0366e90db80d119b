// Pages that are in the pool. The floor of a latch is a lock for each page, in an array.
#include "features/hits.hpp"

#include <atomic>

namespace features {
namespace {

// One that is never contended takes two atomic changes. Each has a cache line to itself.
void under_lock(BlockNumber block, auto use) {
  struct alignas(64) Lock {
    std::atomic<std::uint64_t> holders;
  };
  static std::vector<Lock> locks(mib);
  ++locks[block].holders;
  use();
  --locks[block].holders;
}

const Rows hit_rows([] {
  add_hits<Floor>("read", [](Floor& pool, BlockNumber block) {
    under_lock(block, [&] { touch(pool.frame(block)); });
  });
  add_hits<Cpp, C>("read", [](auto& pool, BlockNumber block) { pool.read(block); });
  add_hits<Floor>("write", [](Floor& pool, BlockNumber block) {
    under_lock(block, [&] { pool.frame(block)[8] = std::byte{1}; });
  });
  add_hits<Cpp, C>("write", [](auto& pool, BlockNumber block) { pool.change(block); });
  // To notice a change that was not marked, a clean page must be read before and afterwards.
  add_hits<Floor>(
      "write_unchanged",
      [](Floor& pool, BlockNumber block) {
        under_lock(block, [&] {
          for (int pass = 0; pass < 2; ++pass) pool.touch_all_of(block);
        });
      },
      50'000);
  add_hits<Cpp, C>(
      "write_unchanged", [](auto& pool, BlockNumber block) { pool.latch(block); }, 50'000);
  add_hits<Floor>("read_optimistic",
                  [](Floor& pool, BlockNumber block) { touch(pool.frame(block)); });
  add_hits<Cpp>("read_optimistic", [](Cpp& pool, BlockNumber block) {
    const pageio::OptimisticRead page = pool.files[0].read_optimistic(block).value();
    touch(page.bytes().data());
    benchmark::DoNotOptimize(page.validate());
  });
});

}  // namespace
}  // namespace features
