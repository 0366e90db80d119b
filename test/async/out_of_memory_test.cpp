// Asynchronous operations that run out of memory end with an error, and hold up no later one.
#include <boost/asio/bind_allocator.hpp>

#include <memory_resource>

#include "async/gate.hpp"
#include "support/allocation_sweep.hpp"

namespace pageio::test {
namespace {

class AsioOutOfMemory : public WithLoop<AllocationSweep> {
 protected:
  // Counts the operation as pending, unless starting it throws.
  template <class Handle, class Start>
  void start(Start start_with, std::optional<BlockNumber> block = {}) {
    const auto handler = [this, block](error_code error, const Handle& page = {}) {
      require_that(!error || error == make_error_code(Errc::out_of_memory) ||
                   error == asio::error::operation_aborted);
      require_that(error || !block || page.block() == *block);
      failures += error ? 1 : 0;
      --pending;
    };
    const bool started =
        attempt([&] { return start_with(asio::bind_executor(loop, handler)), Result<void>(); });
    ++(started ? pending : failures);
  }

  void use_everything() {
    for (BlockNumber block = 0; block < 3; ++block) {
      start<ReadGuard>([&](auto token) { async_read(file, block, token); }, block);
    }
    run();
    WriteGuard held;
    if (!attempt([&] {
          Result<WriteGuard> page = file.write(0);
          if (page) held = std::move(*page);
          return page;
        })) {
      return;
    }
    start<ReadGuard>([&](auto token) { async_read(file, 0, token); }, 0);
    start<WriteGuard>([&](auto token) { async_write(file, 0, token); }, 0);
    held.release();
    run();
    start<Pin>([&](auto token) { async_checkpoint(pool, token); });
    run();
    for (int step = 0; step < 3; ++step) {
      start<Pin>([&](auto token) { async_next(stream, token); });
      run();
    }
    start<Pin>([&](auto token) { async_next(stream, token); });
    stream.reset();
    run();
  }

  ReadStream stream;
  int pending = 0;
  int failures = 0;
};

TEST_P(AsioOutOfMemory, EndsEachOperationAndLeavesThePoolUsable) {
  const TempDir folder(in_memory);
  path = folder / "table";
  file_options.mode = OpenMode::read_write;
  const auto prepare = [&] {
    open(16, 40);
    stream = file.stream([next = BlockNumber{0}]() mutable { return 10 + (next++ % 30); }).value();
  };
  sweep(
      prepare, [&] { use_everything(); },
      [&] {
        EXPECT_EQ(pending, 0);
        failures = 0;
        file.drop_clean_pages().value();
        use_everything();
        EXPECT_LE(failures, 1);  // The reset may cancel its step.
        stream = {};
        file.drop_clean_pages().value();
        EXPECT_TRUE(can_pin_every_frame());
        EXPECT_TRUE(pool.close());
      });
}

TEST_P(AsioOutOfMemory, LeavesNoOperationWaitingBehindOneThatIsBlocked) {
  file_options.mode = OpenMode::read_write;
  WriteGuard held;
  const auto prepare = [&] {
    open(16, 40);
    stream = file.stream([] { return BlockNumber{9}; }).value();
    held = file.overwrite(0).value();
    async_checkpoint(pool, [](error_code) {});
    wait_until_others_sleep();  // Its only helper is waiting for our latch.
  };
  const auto work = [&] {
    start<Pin>([&](auto token) { async_next(stream, token); });
    run();
  };
  sweep(prepare, work, [&] {
    EXPECT_EQ(pending, 0);
    held.release();
    stream = {};
  });
}

INSTANTIATE_TEST_SUITE_P(On, AsioOutOfMemory, methods_that_allocate_differently,
                         [](const auto& variant) { return variant.param.name; });

class ScarceMemory : public std::pmr::memory_resource {
 public:
  std::atomic<int> refusals_left = 0;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (refusals_left-- > 0) throw std::bad_alloc();
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

// The memory comes first, because it must outlive the handlers that the loop destroys.
class HandlersAllocator : protected ScarceMemory, public WithLoop<Rig> {};

TEST_F(HandlersAllocator, ThatFailsWhilePostingDelaysTheHandlerOrAtLastGivesUpOnIt) {
  open_behind_gate(16, 16);
  ScarceMemory& memory = *this;
  for (const int refusals : {3, 1000}) {
    Arrival<ReadGuard> arrival;
    const BlockNumber block = refusals == 3 ? 1 : 2;
    gate.set_shut(true);
    async_read(
        file, block,
        asio::bind_allocator(std::pmr::polymorphic_allocator<char>(&memory), arrival.on(loop)));
    memory.refusals_left = refusals;
    gate.set_shut(false);
    run();
    EXPECT_EQ(arrival.calls, refusals == 3 ? 1 : 0);
    EXPECT_EQ(bool(arrival.handle), refusals == 3);
  }
  EXPECT_TRUE(file.close());
}

}  // namespace
}  // namespace pageio::test
