// Hits, scans and resets do not allocate.
#include "support/allocations.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

TEST_F(Rig, ReadingAndResettingDoNotAllocate) {
  for (const Method method : {Method::sync, Method::worker, Method::automatic}) {
    io.method = method;
    open(64, 500);
    // So many writes start the ring's thread, which allocates.
    File written = pool.open_file(dir / "written", {.mode = OpenMode::create}).value();
    written.grow_to(32).value();
    for (BlockNumber block = 0; block < 32; ++block) written.overwrite(block).value();
    written.close().value();

    const Blocks blocks = random_blocks(4000, 500, 1);
    std::size_t next = 0;
    std::size_t before = allocations_of_this_thread();
    ReadStream stream =
        file.stream([&] { return std::optional(blocks[next++ % blocks.size()]); }).value();
    ASSERT_GT(allocations_of_this_thread(), before);

    before = allocations_of_this_thread();
    for (std::size_t run = 0; run < 1000; ++run, stream.reset()) {
      for (std::size_t i = 0; i < run % 20; ++i) next_of(stream).value();
      file.read(run % 100).value();
    }
    EXPECT_EQ(allocations_of_this_thread(), before) << to_string(method);
  }
}

}  // namespace
}  // namespace pageio::test
