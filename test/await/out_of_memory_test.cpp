// Asynchronous operations that run out of memory end with an error, and hold up no later one.
#include "await/gate.hpp"
#include "support/allocation_sweep.hpp"
#include "support/awaiting.hpp"

namespace pageio::test {
namespace {

class AwaitingOutOfMemory : public AllocationSweep {
 protected:
  template <class Start>
  void await_one(Start start) {
    failures += attempt([&] { return await(queue, start()); }) ? 0 : 1;
  }

  void use_everything() {
    await_one([&] { return queue.read(file, 1, 0); });
    await_one([&] { return queue.write(file, 0, 0); });
    await_one([&] { return queue.checkpoint(pool, {}, 0); });
    await_one([&] { return queue.flush(file, 0); });
    for (int step = 0; step < 3; ++step) await_one([&] { return queue.next(stream, 0); });
    attempt([&] { return (void)queue.next(stream, 0), Result<void>(); });
    stream.reset();
  }

  // As with Asio's own operations, `run` throws if there is no memory to post a handler.
  void use_asio() {
    attempt([&] {
      asio::io_context loop;
      const auto check = [&](error_code error, const ReadGuard& page) {
        require_that(error ? error == make_error_code(Errc::out_of_memory) : page.block() == 2);
      };
      for (int read = 0; read < 2; ++read) async_read(loop.get_executor(), file, 2, check);
      loop.run();
      return Result<void>();
    });
  }

  const CompletionQueue queue = CompletionQueue::open().value();
  ReadStream stream;
  int failures = 0;
};

TEST_P(AwaitingOutOfMemory, EndsEachOperationAndLeavesThePoolUsable) {
  const TempDir folder(in_memory);
  path = folder / "table";
  file_options.mode = OpenMode::read_write;
  const auto prepare = [&] {
    open(16, 40);
    stream = file.stream([next = BlockNumber{0}]() mutable { return 10 + (next++ % 30); }).value();
  };
  sweep(
      prepare, [&] { use_everything(), use_asio(); },
      [&] {
        failures = 0;
        file.drop_clean_pages().value();
        use_everything();
        EXPECT_EQ(failures, 0);
        stream = {};
        file.drop_clean_pages().value();
        EXPECT_TRUE(can_pin_every_frame());
        EXPECT_TRUE(pool.close());
      });
}

TEST_P(AwaitingOutOfMemory, LeavesNoOperationWaitingBehindOneThatIsBlocked) {
  file_options.mode = OpenMode::read_write;
  WriteGuard held;
  Pending<void> blocked;
  const auto prepare = [&] {
    open(16, 40);
    stream = file.stream([] { return BlockNumber{9}; }).value();
    held = file.overwrite(0).value();
    held.mark_dirty();
    blocked = queue.checkpoint(pool, {}, 0);
    wait_until_others_sleep();  // Its only helper is waiting for our latch.
  };
  sweep(
      prepare, [&] { await_one([&] { return queue.next(stream, 0); }); },
      [&] {
        EXPECT_FALSE(blocked.collect());
        blocked.cancel();
        held.release();
        stream = {};
      });
}

INSTANTIATE_TEST_SUITE_P(On, AwaitingOutOfMemory, methods_that_allocate_differently,
                         [](const auto& variant) { return variant.param.name; });

}  // namespace
}  // namespace pageio::test
