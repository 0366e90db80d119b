// Asio's rules: tokens, executors, allocators, cancellation and lifetimes.
#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

#include <memory_resource>

#include "await/gate.hpp"

namespace pageio::test {
namespace {

class Asio : public WithLoop<Rig> {
 protected:
  Asio() { open_behind_gate(64, 300); }

  void wait_for_gate() {
    wait_until([&] { return loop.restart(), loop.poll(), gate.stops_somebody(); });
  }
};

asio::awaitable<void> read_and_fail(const File& file, ReadGuard& page) {
  page = co_await async_read(file, 4, use_awaitable);
  co_await async_read(file, 999, use_awaitable);
}

TEST_F(Asio, EveryTokenGivesThePage) {
  Arrival<ReadGuard> called;
  async_read(file, 1, called.on(loop));
  Arrival<Pin> later;
  auto deferred = async_pin(file, 2, asio::deferred);
  run();
  EXPECT_TRUE(is_page(called.handle, 1));
  EXPECT_EQ(tap.requests().size(), 1);
  std::move(deferred)(later.on(loop));
  run();
  EXPECT_TRUE(is_page(std::move(later.handle), 2));

  EXPECT_EQ(async_write(file, 3, asio::use_future).get().block(), 3);
  async_checkpoint(pool, asio::use_future).get();
  async_checkpoint(pool, asio::detached);
  asio::any_completion_handler<void(error_code, Pin)> erased = later.on(loop);
  async_pin(file, 5, std::move(erased));
  run();
  EXPECT_TRUE(is_page(std::move(later.handle), 5));
#if BOOST_VERSION >= 108600
  async_read(file, 6, asio::cancel_after(std::chrono::hours(1), called.on(loop)));
  run();
  EXPECT_TRUE(is_page(called.handle, 6));
  Arrival<WriteGuard> timed_out;
  async_write(loop.get_executor(), file, 6,
              asio::cancel_after(std::chrono::milliseconds(1), timed_out.on(loop)));
  run();
  EXPECT_EQ(timed_out.error, asio::error::operation_aborted);
#endif

  ReadGuard awaited;
  spawn(loop, read_and_fail(file, awaited));
  EXPECT_THAT([&] { run(); },
              testing::ThrowsMessage<boost::system::system_error>(HasSubstr("past the end")));
  EXPECT_TRUE(is_page(awaited, 4));
}

template <class Token>
concept CanRead = requires(const File& file, Token token) { async_read(file, 0, token); };

TEST_F(Asio, APlainCallbackRunsOnTheLoopThatIsNamed) {
  int on_the_loop = 0;
  const auto callback = [&](error_code error, const ReadGuard& /*page*/) {
    on_the_loop += !error && loop.get_executor().running_in_this_thread() ? 1 : 0;
  };
  static_assert(!CanRead<decltype(callback)> &&
                CanRead<decltype(asio::bind_executor(loop, callback))>);
  async_read(loop.get_executor(), file, 1, callback);
  async_read(loop.get_executor(), file, 2,
             asio::any_completion_handler<void(error_code, ReadGuard)>(callback));
  run();
  EXPECT_EQ(on_the_loop, 2);
}

TEST_F(Asio, AContextWithoutLockingIsTouchedOnlyByItsOwnThread) {
  asio::io_context unlocked(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  Arrival<ReadGuard> arrival;
  gate.set_shut(true);
  async_read(file, 1, arrival.on(unlocked));
  const std::jthread opener([&] {
    wait_until([&] { return gate.stops_somebody(); });
    wait_until_others_sleep();
    gate.set_shut(false);
  });
  unlocked.run();
  EXPECT_TRUE(is_page(arrival.handle, 1));
}

TEST_F(Asio, TheWholeErrorCanBeHad) {
  flip_bit(path, 9 * page_size);
  const auto start = [&](const CompletionQueue& queue, std::uint64_t tag) {
    return queue.read(file, 9, tag);
  };
  EXPECT_THAT(message_of(async_collect(start, asio::use_future).get()),
              HasSubstr(path.string() + " block 9: checksum is"));
}

TEST_F(Asio, NeitherAHitNorAnErrorCompletesInsideTheCall) {
  flip_bit(path, 9 * page_size);
  file.pin(0).value();
  std::array<Arrival<ReadGuard>, 3> arrivals;
  asio::post(loop, [&] {
    async_read(file, 0, arrivals[0].on(loop));
    async_read(File(), 0, arrivals[1].on(loop));
    async_read(file, 9, arrivals[2].on(loop));
    for (const auto& arrival : arrivals) EXPECT_EQ(arrival.calls, 0);
  });
  run();
  EXPECT_TRUE(arrivals[0].handle);
  EXPECT_EQ(arrivals[1].error, make_error_code(Errc::closed));
  EXPECT_EQ(arrivals[2].error, make_error_code(Errc::corrupt_page));
  EXPECT_EQ(file.stats().cache.hits, 1);
  EXPECT_EQ(file.stats().cache.misses, 2);
}

class CountingMemory : public std::pmr::memory_resource {
 public:
  std::atomic<int> made = 0;
  std::atomic<int> held = 0;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    ++made;
    ++held;
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    --held;
    std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

TEST_F(Asio, TheHandlersExecutorAndAllocatorAreUsed) {
  const auto check = [&](const auto& strand, BlockNumber block) {
    CountingMemory memory;
    bool called = false;
    async_pin(file, block,
              asio::bind_allocator(std::pmr::polymorphic_allocator<std::byte>(&memory),
                                   asio::bind_executor(strand, [&](error_code, const Pin&) {
                                     called = strand.running_in_this_thread();
                                   })));
    EXPECT_GT(memory.made, 0);
    run();  // The pending read keeps it from returning.
    EXPECT_TRUE(called);
    EXPECT_EQ(memory.held, 0);
  };
  check(asio::make_strand(loop), 1);
  check(asio::make_strand(loop), 1);
  check(asio::io_context::strand(loop), 2);
}

TEST_F(Asio, CancellingEndsTheWaitWhileTheReadGoesOn) {
  gate.set_shut(true);
  Arrival<ReadGuard> cancelled;
  async_read(file, 7, cancelled.on(loop));
  wait_for_gate();
  cancelled.cancel();
  EXPECT_EQ(cancelled.calls, 0);
  run();
  EXPECT_EQ(cancelled.error, asio::error::operation_aborted);
  gate.set_shut(false);
  EXPECT_TRUE(is_page(file.pin(7), 7));
  EXPECT_EQ(tap.requests().size(), 1);
  EXPECT_TRUE(file.close());
}

TEST_F(Asio, ASlowReadHoldsUpNoOther) {
  tap.on_completion = [&](const IoRequest& request, IoCompletion&) {
    if (request.offset < 20 * page_size) gate.pass();
  };
  gate.set_shut(true);
  std::array<Arrival<Pin>, 21> arrivals;
  for (BlockNumber block = 0; block < arrivals.size(); ++block)
    async_pin(file, block, arrivals[block].on(loop));
  while (arrivals[20].calls == 0) loop.run_one();
  gate.set_shut(false);
  run();
  for (const auto& arrival : arrivals) EXPECT_TRUE(arrival.handle);
}

TEST_F(Asio, AWaitingWriterStopsLaterReadersUntilItIsCancelled) {
  ReadGuard holder = file.read(0).value();
  Arrival<WriteGuard> writer;
  Arrival<ReadGuard> reader;
  async_write(file, 0, writer.on(loop));
  async_read(file, 0, reader.on(loop));
  loop.poll();
  EXPECT_EQ(code_of(file.pin(0)->try_read()), Errc::latched);
  EXPECT_EQ(writer.calls + reader.calls, 0);
  writer.cancel();
  run();
  EXPECT_EQ(writer.error, asio::error::operation_aborted);
  EXPECT_TRUE(reader.handle);
  holder = {};
  reader.handle = {};
  EXPECT_TRUE(file.close());
}

TEST_F(Asio, AGuardThatHadToWaitStillStopsItsHoldersBlockingCheckpoint) {
  Arrival<WriteGuard> writer;
  async_write(file, 0, writer.on(loop));
  run();
  writer.handle.mark_dirty();
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::page_held);
}

TEST_F(Asio, AHandlerIsDestroyedOnItsOwnExecutor) {
  for (BlockNumber block = 0; block < 50; ++block) {
    std::thread::id destroyer;
    {
      const std::shared_ptr<void> owned(nullptr,
                                        [&](void*) { destroyer = std::this_thread::get_id(); });
      async_pin(file, block, asio::bind_executor(loop, [owned](error_code, const Pin&) {}));
    }
    run();
    EXPECT_TRUE(destroyer == std::this_thread::get_id());
  }
}

TEST_F(Asio, ACancelledStepOfAStreamLosesNoPage) {
  ReadStream stream = file.stream(ascending(0, 100, 10)).value();
  for (const bool blocking : {false, true}) {
    gate.set_shut(true);
    Arrival<Pin> first;
    async_next(stream, first.on(loop));
    wait_for_gate();
    first.cancel();
    run();
    EXPECT_EQ(first.error, asio::error::operation_aborted);
    gate.set_shut(false);
    EXPECT_TRUE(file.drop_clean_pages());  // Nothing is pinned.
    EXPECT_TRUE(
        is_page(blocking ? next_of(stream) : async_next(stream, asio::use_future).get(), 0));
    EXPECT_TRUE(gives(stream, ascending(10, 100, 10)));
    EXPECT_FALSE(async_next(stream, asio::use_future).get());
    stream.reset();
    file.drop_clean_pages().value();
  }
}

TEST_F(Asio, AStreamCanBeResetOrDestroyedWhileAPageIsAwaited) {
  for (const BlockNumber first : {0U, 100U}) {
    auto next = std::make_unique<BlockNumber>(first);
    ReadStream stream = file.stream([&next = *next] { return std::optional(next++); }).value();
    gate.set_shut(true);
    Arrival<Pin> pending;
    async_next(stream, pending.on(loop));
    wait_for_gate();
    first == 0 ? stream.reset() : void(stream = {});
    run();
    EXPECT_EQ(pending.error, asio::error::operation_aborted);
    first == 0 ? void(*next = 50) : next.reset();
    gate.set_shut(false);
    const Pin again = async_next(stream, asio::use_future).get();
    EXPECT_TRUE(first == 0 ? again.block() == 50 : !again);
  }
}

TEST_F(Asio, AnExceptionFromAStreamsCallbackIsAnError) {
  ReadStream stream = file.stream([]() -> NextBlock { throw std::runtime_error("no"); }).value();
  Arrival<Pin> arrival;
  async_next(stream, arrival.on(loop));
  run();
  EXPECT_EQ(arrival.error, make_error_code(Errc::callback_failed));
}

asio::awaitable<void> hold_and_wait(const File& file, BlockNumber held, BlockNumber wanted) {
  const ReadGuard first = co_await async_read(file, held, use_awaitable);
  co_await async_write(file, wanted, use_awaitable);
  ADD_FAILURE() << "it was resumed";
}

TEST_F(Asio, TheLoopCanBeDestroyedWithOperationsPending) {
  ReadStream stream = file.stream(ascending(100, 200)).value();
  Pin latched = file.pin(0).value();
  file.pin(1).value();
  {
    const ReadGuard holder = std::move(latched).read();
    gate.set_shut(true);
    const auto never = [](error_code, const auto&...) { ADD_FAILURE() << "it was called"; };
    asio::io_context doomed;
    spawn(doomed, hold_and_wait(file, 1, 0));
    spawn(doomed, hold_and_wait(file, 1, 50));
    doomed.poll();
    async_next(stream, asio::bind_executor(doomed, never));
    async_checkpoint(pool, asio::bind_executor(doomed, never));
    async_read(file, 1, asio::bind_executor(doomed, never));
    wait_for_gate();
  }
  gate.set_shut(false);
  stream = {};
  EXPECT_TRUE(pool.close());
}

TEST_F(Asio, ThePoolCanEndWithOperationsPending) {
  for (int round = 0; round < 20; ++round) {
    open(64, 300);
    WriteGuard holder = file.write(299).value();
    ReadStream stream = file.stream(ascending(100, 200)).value();
    std::array<Arrival<Pin>, 40> pins;
    Arrival<ReadGuard> blocked;
    Arrival<int> checkpoint;
    for (BlockNumber block = 1; block < pins.size(); ++block)
      async_pin(file, block, pins[block].on(loop));
    async_next(stream, pins[0].on(loop));
    async_read(file, 299, blocked.on(loop));
    async_checkpoint(pool, checkpoint.on(loop));
    EXPECT_EQ(code_of(pool.close()), Errc::busy);
    pool = {};
    file = {};
    holder = {};
    run();
    for (const auto& pin : pins)
      EXPECT_TRUE(pin.handle || pin.error == make_error_code(Errc::closed));
    EXPECT_EQ(blocked.calls + checkpoint.calls, 2);
  }
}

TEST_F(Asio, WithoutThreadsAMissIsAnErrorAndAHitIsNot) {
  file.pin(0).value();
  permissions(dir.path(), std::filesystem::perms::all);
  in_own_process([&] {
    asio::io_context own;
    std::array<Arrival<Pin>, 3> arrivals;
    async_pin(file, 0, arrivals[0].on(own));
    become_unprivileged();
    const SoftLimit limit(RLIMIT_NPROC, 0);
    file_options.mode = OpenMode::read_only;
    file_options.lock = false;  // The parent is a writer.
    open_pool(16);
    file = open_file(path);
    file.pin(0).value();
    async_pin(file, 0, arrivals[1].on(own));
    async_pin(file, 1, arrivals[2].on(own));
    own.run();
    EXPECT_EQ(arrivals[0].error, make_error_code(Errc::wrong_process));
    EXPECT_TRUE(arrivals[1].handle);
    EXPECT_EQ(arrivals[2].error, boost::system::errc::resource_unavailable_try_again);
  });
}

TEST_F(Asio, WaitingForAnOverwriteTakesNoThreadAndGetsTheOldPageIfThatIsGivenUp) {
  for (const BlockNumber block : {0U, 1U}) {
    WriteGuard page = file.overwrite(block).value();
    std::array<Arrival<Pin>, 20> pins;
    std::array<Arrival<ReadGuard>, 20> reads;
    Arrival<Pin> other;
    for (auto& pin : pins) async_pin(file, block, pin.on(loop));
    for (auto& read : reads) async_read(file, block, read.on(loop));
    async_pin(file, 100 + block, other.on(loop));
    loop.restart();
    while (other.calls == 0) loop.run_one();
    pins[0].cancel();
    EXPECT_EQ(code_of(file.drop_clean_pages()), Errc::busy);
    block == 0 ? page.abandon().value() : page.release();
    run();
    for (const auto& read : reads) {
      ASSERT_TRUE(read.handle);
      EXPECT_EQ(static_cast<bool>(is_page(read.handle, block)), block == 0);
    }
    EXPECT_TRUE(pins.back().handle);
  }
}

TEST_F(Asio, ACancelledCheckpointLeavesALossForTheNextToTell) {
  File other = pool.open_file(dir / "other", {.mode = OpenMode::create}).value();
  const WriteGuard lost = other.overwrite(other.extend(1).value()).value();
  other = {};
  WriteGuard held = file.write(0).value();
  held.mark_dirty();
  Arrival<int> cancelled;
  async_checkpoint(pool, cancelled.on(loop));
  wait_until_others_sleep();  // It is waiting for our latch.
  cancelled.cancel();
  run();
  held.release();
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::changes_lost);
}

}  // namespace
}  // namespace pageio::test
