// CheckpointOptions, and what a checkpoint asks of the method. Its pace is tested in virtual time,
// in sim/writing_test.cpp.
#include <latch>
#include <thread>

#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Checkpointing : public Writing {
 protected:
  Checkpointing() { start(256, 100); }

  // Each record takes one LSN.
  void log_changes(const File& of, const Blocks& blocks) {
    for (const BlockNumber block : blocks) {
      WriteGuard page = of.write(block).value();
      page.mark_dirty(++log_end);
      add_to_counter(std::move(page));
    }
  }

  [[nodiscard]] std::uint64_t pages_written() const {
    std::uint64_t bytes = 0;
    for (const IoRequest& write : tap.requests(IoOperation::write)) bytes += write.bytes;
    return bytes / page_size;
  }

  Lsn log_end = 0;
};

TEST_F(Checkpointing, UpToAnLsnWritesAndSyncsOnlyWhatHoldsTheLogBack) {
  const File later = open_file(dir / "later");
  later.extend(100).value();
  const Blocks blocks = shuffled(ascending(0, 90), 1);
  log_changes(file, blocks);
  log_changes(later, {95});
  add_to_counter(file.write(99).value());  // It has no LSN.
  log_changes(file, {blocks[7]});          // Its oldest change counts.

  pool.checkpoint({.up_to_lsn = 40}).value();
  EXPECT_EQ(pages_written(), 41);  // The last record begins at 40.
  EXPECT_EQ(pool.oldest_dirty_lsn(), 41);
  EXPECT_EQ(later.stats().io.syncs, 0);
  pool.checkpoint().value();
  EXPECT_EQ(pages_written(), 92);
}

TEST_F(Checkpointing, UpToAnLsnSyncsWhatWasEvictedBefore) {
  start(16, 100);
  log_changes(file, {0});
  for (const BlockNumber block : ascending(1, 100)) file.pin(block).value();
  ASSERT_EQ(pool.oldest_dirty_lsn(), 0);
  pool.checkpoint({.up_to_lsn = 1}).value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Checkpointing, ProgressGoesFromNothingToEverything) {
  log_changes(file, ascending(0, 100));
  std::vector<CheckpointProgress> seen;
  pool.checkpoint({.on_progress = [&](const CheckpointProgress& now) { seen.push_back(now); }})
      .value();
  EXPECT_THAT(seen.front(), testing::FieldsAre(100, 0, 0, 0, 0));
  EXPECT_THAT(seen.back(), testing::FieldsAre(100, 100, 100 * page_size, 1, 1));
  EXPECT_TRUE(std::ranges::is_sorted(seen, {}, &CheckpointProgress::pages_done));
}

// At a byte a second, it would not end for days.
TEST_F(Checkpointing, AStopEndsItsSleepPromisesNothingAndLosesNothing) {
  log_changes(file, ascending(0, 100));
  std::stop_source stop;
  std::latch has_written(1);
  std::jthread stopper([&] {
    has_written.wait();
    stop.request_stop();
  });
  const auto on_progress = [&](const CheckpointProgress& now) {
    if (now.pages_done == 1) has_written.count_down();
  };
  EXPECT_EQ(
      code_of(pool.checkpoint(
          {.bytes_per_second = 1, .stop_token = stop.get_token(), .on_progress = on_progress})),
      std::errc::operation_canceled);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  EXPECT_EQ(code_of(pool.checkpoint({.stop_token = stop.get_token()})),
            std::errc::operation_canceled);
  EXPECT_EQ(pages_written(), 1);
  pool.checkpoint().value();
  for (const BlockNumber block : ascending(0, 100)) EXPECT_EQ(stored_counter(path, block), 1);
}

TEST_F(Checkpointing, AnExceptionFromTheCallbackLosesNothing) {
  log_changes(file, ascending(0, 100));
  const auto on_progress = [](const CheckpointProgress& now) {
    if (now.pages_done > 0) throw std::runtime_error("enough");
  };
  EXPECT_THROW((void)pool.checkpoint({.on_progress = on_progress}), std::runtime_error);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  pool.close().value();
  EXPECT_EQ(stored_counter(path, 99), 1);
}

TEST_F(Checkpointing, OnlyASyncWithoutAChangeOfSizeIsDataOnly) {
  const auto is_data_only = [&] {
    log_changes(file, {0});
    file.flush().value();
    return tap.requests(IoOperation::sync).back().data_only;
  };
  file.flush().value();
  EXPECT_FALSE(tap.requests(IoOperation::sync).front().data_only);
  EXPECT_TRUE(is_data_only());
  file.extend(1).value();
  EXPECT_FALSE(is_data_only());
  EXPECT_TRUE(is_data_only());
  file.truncate(5).value();
  EXPECT_FALSE(is_data_only());
}

TEST_F(Checkpointing, EvictionWritesThePagesWhoseLogIsDurableFirst) {
  std::optional<std::uint64_t> written_at_first_flush;
  std::uint64_t written = 0;
  pool_options.flush_log = [&](Lsn lsn) {
    written_at_first_flush = written_at_first_flush.value_or(written);
    return lsn;
  };
  start(256, 1000);
  tap.on_submit = [&](const IoRequest& request) {
    written += request.operation == IoOperation::write ? request.bytes / page_size : 0;
  };
  for (const BlockNumber block : ascending(0, 256))
    file.write(block).value().mark_dirty(block % 8 == 0 ? 2 : 1);
  pool.note_log_durable(1);
  EXPECT_EQ(written, 0);  // Nothing is written while a frame is free.
  for (const BlockNumber block : ascending(256, 1000)) file.write(block).value().mark_dirty();
  EXPECT_GE(written_at_first_flush.value_or(0),
            14);  // The first victim needs the log, and so does every eighth.
  crash();
}

// The writer is steady in that it lets the background writer finish between two pages.
TEST_F(Checkpointing, TheBackgroundWriterWaitsForAFullPoolAndThenKeepsUp) {
  pool_options.background_writer = true;
  start(1024, 4000);
  const auto write_steadily = [&](BlockNumber first, BlockNumber end) {
    for (const BlockNumber block : ascending(first, end)) {
      file.overwrite(block).value();
      if (block % 8 == 7) wait_until_others_sleep();
    }
  };
  write_steadily(0, 1024);
  EXPECT_THAT(tap.requests(IoOperation::write), testing::IsEmpty());
  write_steadily(1024, 1200);
  const std::uint64_t stalls = pool.stats().cache.write_stalls;
  write_steadily(1200, 4000);
  EXPECT_EQ(pool.stats().cache.write_stalls, stalls);
}

// Each sync returns only when all have begun.
TEST(CheckpointSyncs, OverlapUnderEveryBuiltInMethod) {
  for (const Method method : {Method::sync, Method::worker, Method::automatic}) {
    const TempDir folder;
    const BufferPool pool = BufferPool::open({.io = {.method = method}}).value();
    std::vector<File> files;
    for (const char* name : {"a", "b", "c"}) {
      files.push_back(pool.open_file(folder / name, {.mode = OpenMode::create}).value());
    }
    std::size_t most_in_flight = 0;
    const auto hold_the_first = [&](const std::filesystem::path&) {
      if (most_in_flight == 0)
        wait_until([&] { return (most_in_flight = pool.requests_in_flight().size()) == 3; });
      return 0;
    };
    if (!intercept_syncs(hold_the_first, [&] { EXPECT_TRUE(pool.checkpoint({})); })) {
      GTEST_SKIP() << "this kernel has no seccomp notifications";
    }
    EXPECT_EQ(most_in_flight, 3);
  }
}

}  // namespace
}  // namespace pageio::test
