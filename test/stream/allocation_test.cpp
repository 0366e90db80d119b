// Hits, scans and resets do not allocate.
#include <cstdlib>
#include <new>

#include "support/rig.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  void* memory = std::malloc(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace pageio::test {
namespace {

TEST_F(Rig, ReadingAndResettingDoNotAllocate) {
  for (const Method method : {Method::sync, Method::worker, Method::automatic}) {
    io.method = method;
    open(64, 500);
    const Blocks blocks = random_blocks(4000, 500, 1);
    std::size_t next = 0;
    std::size_t before = allocations;
    ReadStream stream =
        file.stream([&] { return std::optional(blocks[next++ % blocks.size()]); }).value();
    ASSERT_GT(allocations, before);

    before = allocations;
    for (std::size_t run = 0; run < 1000; ++run, stream.reset()) {
      for (std::size_t i = 0; i < run % 20; ++i) next_of(stream).value();
      file.read(run % 100).value();
    }
    EXPECT_EQ(allocations, before) << to_string(method);
  }
}

}  // namespace
}  // namespace pageio::test
