#include <atomic>
#include <cmath>
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, WritesAFileLargerThanThePool) {
  file_options.mode = OpenMode::create_new;
  open_pool(32);
  file = open_file(path);
  EXPECT_EQ(file.extend(100).value(), 0);
  EXPECT_EQ(file.extend(201).value(), 100);
  for (const BlockNumber block : ascending(0, 300))
    add_to_counter(file.write(block).value(), block + 1);
  EXPECT_EQ(pool.stats().io.reads, 0);  // New pages are zeros without I/O.
  EXPECT_LT(pool.stats().io.writes, 100);
  pool.close().value();
  for (const BlockNumber block : ascending(0, 300))
    ASSERT_EQ(stored_counter(path, block), block + 1);
  EXPECT_EQ(pread_bytes(path, 300 * page_size, page_size), Bytes(page_size));
}

TEST_P(EveryMethod, ACheckpointEndsThoughOthersNeverStopWriting) {
  file_options.mode = OpenMode::create;
  pool_options.background_writer = true;
  open(16, 0);
  file.extend(24).value();
  std::atomic<bool> done = false;
  on_threads(4, [&](std::size_t index) {
    for (BlockNumber i = 0; index > 0 && !done; ++i) {
      add_to_counter(file.write(index == 1 ? i % 24 : 0).value());
    }
    for (int i = 0; index == 0 && i < 6; ++i)
      EXPECT_TRUE(i % 2 == 0 ? pool.checkpoint() : file.flush());
    done = true;
  });
}

TEST_F(Writing, WritesAreSortedAndMerged) {
  start(256, 200);
  for (const BlockNumber block : shuffled(ascending(0, 200), 1)) {
    if (block != 50) add_to_counter(file.write(block).value());
  }
  file.flush().value();
  std::vector<std::pair<BlockNumber, std::uint64_t>> runs;
  for (const IoRequest& write : tap.requests(IoOperation::write)) {
    runs.emplace_back(write.offset / page_size, write.bytes / page_size);
  }
  EXPECT_EQ(runs, decltype(runs)({{0, 50}, {51, 78}, {129, 71}}));  // A batch has 128 pages.
}

TEST_F(Writing, FlushLeavesOtherFilesAlone) {
  const File other = open_file(dir / "other");
  add_to_counter(other.write(other.extend(1).value()).value());
  add_to_counter(file.write(0).value());
  file.flush().value();
  EXPECT_EQ(stored_counter(path, 0), 1);
  EXPECT_EQ(other.stats().io.writes + other.stats().io.syncs, 0);
}

TEST_F(Writing, TheBackgroundWriterSparesCallersTheWait) {
  std::vector<std::uint64_t> stalls;
  for (const bool background_writer : {false, true}) {
    pool_options.background_writer = background_writer;
    start(256, 1000);
    for (const BlockNumber block : ascending(0, 1000)) {
      add_to_counter(file.write(block).value());
      if (block % 4 == 0) wait_until_others_sleep();  // A disk that keeps up.
    }
    stalls.push_back(pool.stats().cache.write_stalls);
  }
  EXPECT_GT(stalls[0], 20);
  EXPECT_LE(stalls[1], 2);
}

TEST_F(Writing, Invariant7_NoReadFailsWhileNoWriteSucceedsAndOneFrameIsClean) {
  constexpr std::size_t frames = 512;
  for (const bool background_writer : {false, true}) {
    for (const std::size_t dirty : {frames / 2, frames * 9 / 10, frames - 1}) {
      crash();
      pool_options.background_writer = background_writer;
      fail(IoOperation::write, ENOSPC);
      open(frames, 2000);
      for (const BlockNumber block : ascending(0, dirty)) file.write(block).value().mark_dirty();
      const Blocks blocks = random_blocks(3000, 2000, dirty);
      for (const BlockNumber block : blocks) ASSERT_EQ(message_of(file.pin(block)), "success");
      EXPECT_TRUE(scans(blocks));
      // Each page is tried once, and then a batch of 8 at intervals that double.
      const IoStats stats = pool.stats().io;
      const auto doublings = static_cast<std::size_t>(std::log2(pool.stats().cache.evictions)) + 1;
      EXPECT_GT(stats.failures, 0);
      EXPECT_LE(stats.failures, dirty + (8 * doublings));
    }
  }
}

TEST_F(Writing, Invariant7_ThreadsReadOnThroughTheFewFramesThatAreClean) {
  crash();
  fail(IoOperation::write, ENOSPC);
  open(64, 500);
  for (const BlockNumber block : ascending(0, 59)) file.write(block).value().mark_dirty();
  on_threads(4, [&](std::size_t seed) {
    for (const BlockNumber block : random_blocks(1000, 500, seed)) file.pin(block).value();
  });
}

TEST_F(Writing, Invariant7_APageThatCanBeWrittenMakesRoomThoughAllOthersCannot) {
  const File other = open_file(dir / "other");
  other.extend(100).value();
  tap.on_completion = [](const IoRequest& request, IoCompletion& completion) {
    if (request.file.id == 1) completion = {.id = request.id, .error = ENOSPC};
  };
  for (const BlockNumber block : ascending(0, 15)) add_to_counter(file.write(block).value());
  for (const BlockNumber block : ascending(0, 100)) add_to_counter(other.write(block).value());
  EXPECT_TRUE(other.flush());
  EXPECT_EQ(code_of(file.flush()), std::errc::no_space_on_device);
}

TEST_F(Writing, PagesThatCouldNotBeWrittenGiveWayOnceTheyCanWithOrWithoutACheckpoint) {
  for (const bool checkpoints : {true, false}) {
    start(64, 200);
    fail(IoOperation::write, ENOSPC);
    for (const BlockNumber block : ascending(0, 60)) add_to_counter(file.write(block).value());
    const auto misses_of_loop = [&](int turns) {
      const std::uint64_t before = pool.stats().cache.evictions;
      for (int turn = 0; turn < turns; ++turn) {
        for (const BlockNumber block : ascending(100, 130)) file.pin(block).value();
      }
      return pool.stats().cache.evictions - before;
    };
    EXPECT_GT(misses_of_loop(3), 60);
    fail(IoOperation::write, 0);
    if (checkpoints) pool.checkpoint().value();
    misses_of_loop(checkpoints ? 10 : 30);
    EXPECT_EQ(misses_of_loop(3), 0);
  }
}

TEST_F(Writing, Invariant9_APageChangedDuringItsWriteStaysDirty) {
  add_to_counter(file.write(0).value());
  tap.before_wait = [&, first = true](const IoRequest&) mutable {
    if (std::exchange(first, false)) add_to_counter(file.write(0).value());
  };
  pool.checkpoint().value();
  EXPECT_EQ(stored_counter(path, 0), 1);
  pool.checkpoint().value();
  EXPECT_EQ(stored_counter(path, 0), 2);
}

TEST_F(Writing, Invariant9_APageIsNotWrittenAgainWhileItsWriteIsInFlight) {
  start(256, 1000);
  for (BlockNumber block = 0; tap.in_flight() == 0; ++block)
    add_to_counter(file.write(block).value());
  const IoRequest first = tap.requests(IoOperation::write).at(0);
  add_to_counter(file.write(first.offset / page_size).value());
  bool first_has_ended = false;
  tap.on_completion = [&](const IoRequest& request, IoCompletion&) {
    first_has_ended |= request.id == first.id;
  };
  tap.on_submit = [&](const IoRequest& request) {
    const bool covers_it =
        request.offset <= first.offset && first.offset < request.offset + request.bytes;
    EXPECT_TRUE(first_has_ended || !covers_it);
  };
  pool.close().value();
  EXPECT_EQ(stored_counter(path, first.offset / page_size), 2);
}

TEST_F(Writing, Invariant5_APinDoesNotGetTheFailureOfAnAbandonedLookAhead) {
  crash();
  open(256, 1000);
  {
    ReadStream stream = file.stream(BlockRange::between(0, 1000)).value();
    while (tap.in_flight() == 0) next_of(stream).value();
  }
  const IoRequest abandoned = tap.requests().back();
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    if (request.id == abandoned.id) completion = {.id = request.id, .error = ECHILD};
  };
  EXPECT_TRUE(is_page(file.pin(abandoned.offset / page_size), abandoned.offset / page_size));
  EXPECT_EQ(pool.stats().io.failures, 1);
}

TEST_F(Writing, Invariant9_AFailedWriteReachesACallerAndCanBeRetried) {
  for (const BlockNumber block : ascending(0, 16)) add_to_counter(file.write(block).value());
  fail(IoOperation::write, ENOSPC);
  for (const std::error_code code : {code_of(file.pin(20)), code_of(pool.checkpoint()),
                                     code_of(file.close()), code_of(pool.close())}) {
    EXPECT_EQ(code, std::errc::no_space_on_device);
  }
  fail(IoOperation::write, 0);
  const std::size_t before = tap.requests(IoOperation::write).size();
  pool.close().value();
  EXPECT_EQ(tap.requests(IoOperation::write).size(), before + 1);
}

TEST_F(Writing, ACheckpointRepeatsAWriteThatBeganBeforeItAndFailed) {
  start(256, 1000);
  for (BlockNumber block = 0; tap.in_flight() == 0; ++block)
    add_to_counter(file.write(block).value());
  tap.on_completion = [earlier = tap.in_flight()](const IoRequest& request,
                                                  IoCompletion& completion) mutable {
    if (earlier == 0) return;
    --earlier;
    completion = {.id = request.id, .error = ENOSPC};
  };
  EXPECT_EQ(message_of(pool.checkpoint()), "success");
  EXPECT_GT(pool.stats().io.failures, 0);
}

TEST_F(Writing, Invariant10_ACheckpointSyncsTheFileAndOnceItsDirectory) {
  const std::size_t of_opening = tap.requests(IoOperation::sync).size();
  pool.checkpoint().value();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), of_opening + 2);
  pool.checkpoint().value();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), of_opening + 2);

  add_to_counter(file.write(0).value());
  EXPECT_TRUE(can_pin_every_frame());  // That evicted it.
  EXPECT_EQ(stored_counter(path, 0), 1);
  pool.checkpoint().value();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), of_opening + 3);
}

TEST_F(Writing, Invariant10_AFailedSyncIsNeverFollowedByASuccess) {
  fail(IoOperation::sync, EIO);
  EXPECT_EQ(code_of(pool.checkpoint()), std::errc::io_error);
  fail(IoOperation::sync, 0);
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::sync_failed);
  EXPECT_EQ(code_of(file.close()), Errc::sync_failed);
}

TEST_F(Writing, Invariant10_ACheckpointTellsOfAFileWhoseCloseFailedMeanwhile) {
  File other = open_file(dir / "other");
  add_to_counter(file.write(0).value());
  std::error_code of_close;
  tap.before_wait = [&](const IoRequest& request) {
    if (request.operation != IoOperation::write) return;
    fail(IoOperation::sync, EIO);
    // This thread is inside the method, which must not call the pool.
    std::thread([&] { of_close = code_of(other.close()); }).join();
    fail(IoOperation::sync, 0);
  };
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::sync_failed);
  EXPECT_EQ(of_close, std::errc::io_error);
}

TEST_F(Writing, Invariant10_APoolThatStaysOpenStillTellsOfAFailedSync) {
  File other = open_file(dir / "other");
  other.extend(1).value();
  std::vector<Result<Pin>> pins;
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    completion = {.id = request.id, .error = EIO};
    for (const File* each : {&file, &other}) pins.push_back(each->pin(0));
  };
  EXPECT_EQ(code_of(pool.close()), std::errc::io_error);
  EXPECT_TRUE(other.pin(0));
  fail(IoOperation::sync, 0);
  pins.clear();
  EXPECT_EQ(code_of(pool.close()), Errc::sync_failed);
  crash();
}

TEST_F(Writing, ACloseWhosePagesWereDiscardedMeanwhileDoesNotSucceed) {
  add_to_counter(file.write(0).value());
  std::jthread discarder;
  std::atomic<bool> first = true;
  tap.before_wait = [&](const IoRequest&) {
    if (!first.exchange(false)) return;
    discarder = std::jthread([&] { EXPECT_TRUE(file.discard()); });
    wait_until([&] { return code_of(file.stream(Blocks{})) == Errc::closed; });
  };
  EXPECT_EQ(code_of(file.close()), Errc::closed);
}

TEST_F(Writing, AThreadWhoseLatchACheckpointAwaitsCanCloseAnotherFile) {
  File other = open_file(dir / "other");
  add_to_counter(other.write(other.extend(1).value()).value());
  add_to_counter(file.write(0).value());
  WriteGuard held = file.write(1).value();
  held.mark_dirty();
  const std::jthread checkpointer([&] { EXPECT_TRUE(pool.checkpoint()); });
  wait_until([&] { return tap.in_flight() > 0; });  // It gives up its staged pages before it waits.
  add_to_counter(other.write(0).value());
  EXPECT_TRUE(other.close());
  held.release();
}

TEST_F(Writing, ACheckpointByTheHolderOfADirtyPageIsAnErrorNotAHang) {
  WriteGuard page = file.write(7).value();
  page.mark_dirty();
  EXPECT_THAT(message_of(pool.checkpoint()),
              HasSubstr("table.dat block 7: cannot checkpoint: this thread"));
  EXPECT_EQ(code_of(file.close()), Errc::page_held);
  EXPECT_EQ(code_of(pool.close()), Errc::page_held);
  const Pin pin = std::move(page).unlatch();
  EXPECT_TRUE(pool.checkpoint());
}

TEST_F(Writing, DiscardDropsDirtyPagesAndDropCleanPagesKeepsThem) {
  add_to_counter(file.write(0).value());
  file.drop_clean_pages().value();
  {
    const ReadGuard page = file.read(0).value();
    EXPECT_EQ(counter_in(page.bytes()), 1);
  }
  file.discard().value();
  EXPECT_EQ(stored_counter(path, 0), 0);
}

}  // namespace
}  // namespace pageio::test
