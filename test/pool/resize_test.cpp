// BufferPool::resize.
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

class ResizingThePool : public Writing {
 protected:
  ResizingThePool() { pool_options.max_pool_bytes = 4096 * page_size; }

  Result<void> resize(std::size_t frames) const { return pool.resize(frames * page_size); }

  void change_pages(BlockNumber count) const {
    for (const BlockNumber block : ascending(0, count))
      add_to_counter(file.write(block).value(), block + 1);
  }

  void expect_changed_pages(BlockNumber count) const {
    for (const BlockNumber block : ascending(0, count)) {
      ASSERT_EQ(counter_in(file.read(block).value()), block + 1);
    }
  }
};

TEST_F(ResizingThePool, RefusesSizesOutsideItsBounds) {
  start(64, 0);
  EXPECT_EQ(code_of(resize(15)), Errc::invalid_argument);
  EXPECT_THAT(message_of(resize(4097)), HasSubstr("max_pool_bytes"));
  EXPECT_EQ(pool.frame_count(), 64);
  pool.close().value();
  EXPECT_EQ(code_of(resize(32)), Errc::closed);
  EXPECT_EQ(code_of(BufferPool::open({.pool_bytes = 2 << 20, .max_pool_bytes = 1 << 20})),
            Errc::invalid_argument);
}

TEST_F(ResizingThePool, WithoutAMaximumGoesDownAndBackUpToTheFirstSize) {
  pool_options.max_pool_bytes = 0;
  start(64, 100);
  EXPECT_EQ(code_of(resize(65)), Errc::invalid_argument);
  resize(16).value();
  resize(64).value();
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_F(ResizingThePool, AGrownPoolEvictsNothingUntilItIsFull) {
  start(16, 4096);
  resize(4096).value();
  change_pages(4096);
  EXPECT_EQ(pool.stats().cache.evictions, 0);
  EXPECT_EQ(file.stats().io.writes, 0);
}

TEST_F(ResizingThePool, EverySizeGivesExactlyThatManyFrames) {
  start(2048, 5000);
  for (const std::size_t frames : {17U, 4096U, 16U, 1000U, 33U, 2047U}) {
    change_pages(64);
    resize(frames).value();
    ASSERT_EQ(pool.frame_count(), frames);
    std::vector<Pin> pins;
    for (const BlockNumber block : ascending(0, frames)) pins.push_back(file.pin(block).value());
    EXPECT_EQ(code_of(file.pin(frames)), Errc::pool_exhausted);
  }
}

TEST_F(ResizingThePool, AShrinkAsksTheLogBeforeItWrites) {
  Lsn durable = 0;
  pool_options.flush_log = [&](Lsn lsn) { return durable = lsn; };
  start(64, 64);
  for (const BlockNumber block : ascending(0, 64)) file.write(block).value().mark_dirty(7);
  tap.on_submit = [&](const IoRequest&) { EXPECT_EQ(durable, 7); };
  resize(16).value();
  EXPECT_GE(file.stats().io.bytes_written, 48 * page_size);  // Victims that make room, too.
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  crash();
}

TEST_F(ResizingThePool, APinnedPageIsNamedAndThePoolKeepsItsSize) {
  start(64, 200);
  change_pages(64);
  {
    WriteGuard held = file.write(40).value();
    const Result<void> refused = resize(16);
    EXPECT_EQ(code_of(refused), Errc::busy);
    EXPECT_THAT(message_of(refused), HasSubstr("block 40"));
    EXPECT_EQ(counter_in(held.bytes()), 41);
  }
  EXPECT_EQ(pool.frame_count(), 64);
  EXPECT_TRUE(can_pin_every_frame());
  resize(16).value();
  expect_changed_pages(64);
}

TEST_F(ResizingThePool, FailingWritesAreReportedAndLoseNothing) {
  start(64, 200);
  change_pages(64);
  fail(IoOperation::write, ENOSPC);
  EXPECT_EQ(code_of(resize(16)), std::errc::no_space_on_device);
  EXPECT_EQ(pool.frame_count(), 64);
  fail(IoOperation::write, 0);
  resize(16).value();
  expect_changed_pages(64);
}

TEST_F(ResizingThePool, AnOptimisticReadOfAFrameThatHasGoneCanBeReadAndFails) {
  start(4096, 4096);
  change_pages(4096);
  const OptimisticRead seen = file.read_optimistic(4000).value();
  resize(16).value();
  EXPECT_EQ(counter_in(seen.bytes()), 0);
  EXPECT_FALSE(seen.validate());
  resize(4096).value();
  expect_changed_pages(4096);
  EXPECT_FALSE(seen.validate());
  EXPECT_EQ(code_of(seen.try_read()), Errc::page_changed);
}

TEST_F(ResizingThePool, AShrinkKeepsTheHotPagesAndTheirChanges) {
  for (const bool is_dirty : {false, true}) {
    start(4096, 4096);
    change_pages(4096);
    if (!is_dirty) file.flush().value();
    const Blocks hot = ascending(3500, 4000);
    for (int visit = 0; visit < 3; ++visit) {
      for (const BlockNumber block : hot) file.pin(block).value();
    }
    const OptimisticRead before = file.read_optimistic(3999).value();
    resize(1024).value();
    EXPECT_FALSE(before.validate());
    for (const BlockNumber block : hot) ASSERT_TRUE(file.try_pin(block)) << block;
    expect_changed_pages(4096);
    EXPECT_TRUE(can_pin_every_frame());
  }
}

TEST_F(ResizingThePool, RoomToGrowCostsASmallPoolNoHotPages) {
  pool_options.max_pool_bytes = 262144 * page_size;
  start(1024, 1024);
  for (const BlockNumber block : ascending(0, 1024)) file.pin(block).value();
  for (int visit = 0; visit < 3; ++visit) {
    for (const BlockNumber block : ascending(800, 1024, 2)) file.pin(block).value();
  }
  resize(256).value();
  for (const BlockNumber block : ascending(800, 1024, 2)) EXPECT_TRUE(file.try_pin(block)) << block;
}

TEST_F(ResizingThePool, AShrinkSucceedsThoughSomebodyAlwaysHasTheRoot) {
  start(1024, 1024);
  change_pages(1024);
  std::atomic<bool> is_done{false};
  on_threads(5, [&](std::size_t thread) {
    while (thread > 0 && !is_done) {
      const ReadGuard root = file.read(1000).value();
      std::this_thread::yield();
      ASSERT_EQ(counter_in(root), 1001);
    }
    if (thread == 0) {
      EXPECT_EQ(message_of(resize(512)), "success");
    }
    is_done = true;
  });
}

TEST_F(ResizingThePool, KeepsTheMemoryOfAMethodThatMayHavePinnedIt) {
  tap.pins_memory = true;
  start(4096, 4096);
  change_pages(4096);
  const OptimisticRead seen = file.read_optimistic(4000).value();
  resize(16).value();
  EXPECT_FALSE(seen.validate());
  EXPECT_EQ(counter_in(seen.bytes()), 4001);
}

TEST_P(EveryMethod, AShrinkGivesTheMemoryBackAndAStreamGoesOn) {
  constexpr std::size_t frames = 8192;
  open(frames, frames + 1000);
  EXPECT_TRUE(scans(ascending(0, frames)));
  ReadStream stream = file.stream(ascending(frames, frames + 1000)).value();
  for (int i = 0; i < 300; ++i) next_of(stream).value();
  const std::uint64_t before = memory_status_bytes("RssShmem");
  pool.resize(512 * page_size).value();
  // The kernel keeps that figure for each CPU, and adds them up only now and then.
  EXPECT_LT(memory_status_bytes("RssShmem"), before - (frames * page_size * 3 / 4));
  EXPECT_TRUE(gives(stream, ascending(frames + 300, frames + 1000)));
  pool.resize(frames * page_size).value();
  EXPECT_TRUE(scans(ascending(0, frames)));
  EXPECT_TRUE(can_pin_every_frame());
}

}  // namespace
}  // namespace pageio::test
