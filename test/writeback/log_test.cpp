#include <stdexcept>
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Logging : public Writing {
 protected:
  Logging() {
    pool_options.flush_log = [this](Lsn lsn) {
      asked.push_back(lsn);
      writes_when_asked = tap.requests(IoOperation::write).size();
      return answer(lsn);
    };
    start(16, 40);
  }

  // Makes the log begin there, with nothing dirty.
  void begin_log_at(Lsn lsn) const { pool.note_log_durable(lsn); }

  std::vector<Lsn> asked;
  std::size_t writes_when_asked = 0;
  LogHook answer = [](Lsn lsn) { return lsn; };
};

TEST_F(Logging, Invariant8_TheHookComesFirstOnceForABatchAndOnlyIfItIsNeeded) {
  answer = [](Lsn lsn) { return lsn + 50; };
  for (const BlockNumber block : {9U, 1U, 5U}) log_change(block, 100 + block);
  pool.checkpoint().value();
  EXPECT_THAT(asked, testing::ElementsAre(109));
  EXPECT_EQ(writes_when_asked, 0);

  log_change(1, 170);
  pool.note_log_durable(170);
  add_to_counter(file.write(2).value());
  file.flush().value();
  EXPECT_EQ(asked.size(), 1);

  log_change(1, 171);
  EXPECT_TRUE(can_pin_every_frame());
  EXPECT_THAT(asked, testing::ElementsAre(109, 171));
}

TEST_F(Logging, Invariant8_AHookThatFailsThrowsOrFallsShortStopsTheWrites) {
  begin_log_at(1);
  for (const BlockNumber block : ascending(0, 16)) log_change(block, 5 + block);
  const std::vector<std::pair<LogHook, std::string>> hooks{
      {[](Lsn) { return Error(make_error_code(std::errc::no_space_on_device)); }, "No space"},
      {[](Lsn) -> Lsn { throw std::runtime_error("gone"); }, "the log hook threw: gone"},
      {[](Lsn) { return 4; }, "and answered 4"}};
  for (const auto& [hook, message] : hooks) {
    answer = hook;
    for (const std::string& failure : {message_of(file.pin(20)), message_of(pool.checkpoint()),
                                       message_of(file.flush()), message_of(pool.close())}) {
      EXPECT_THAT(failure, HasSubstr(message));
    }
  }
  EXPECT_TRUE(tap.requests(IoOperation::write).empty());
  EXPECT_EQ(pool.oldest_dirty_lsn(), 1);

  answer = [](Lsn lsn) { return lsn; };
  pool.close().value();
  for (const BlockNumber block : ascending(0, 16)) EXPECT_EQ(stored_counter(path, block), 1);
}

TEST_F(Logging, TheOldestDirtyLsnFollowsAChangeUntilItIsSynced) {
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  log_change(1, 20);
  log_change(0, 40);
  log_change(1, 50);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  EXPECT_TRUE(can_pin_every_frame());  // They are written and gone.
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);

  std::vector<std::optional<Lsn>> meanwhile;
  log_change(2, 60);
  tap.before_wait = [&](const IoRequest& request) {
    meanwhile.push_back(pool.oldest_dirty_lsn());
    if (request.operation == IoOperation::write) log_change(2, 70);
  };
  pool.checkpoint().value();
  EXPECT_THAT(meanwhile, testing::ElementsAre(0, 0, 0));  // The write, the file, its directory.
  EXPECT_EQ(pool.oldest_dirty_lsn(), 60);
}

TEST_F(Logging, TheOldestDirtyLsnDoesNotPassAFailedWrite) {
  begin_log_at(5);
  log_change(0, 6);
  fail(IoOperation::write, EIO);
  EXPECT_FALSE(pool.checkpoint());
  log_change(0, 9);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
  fail(IoOperation::write, 0);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Logging, TheOldestDirtyLsnDoesNotPassAFailedSyncUntilTheFileIsRecovered) {
  begin_log_at(5);
  log_change(0, 6);
  fail(IoOperation::sync, EIO);
  EXPECT_FALSE(pool.checkpoint());
  fail(IoOperation::sync, 0);
  for (int attempt = 0; attempt < 2; ++attempt) {
    file.discard().value();
    pool.checkpoint().value();
    EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
    file = open_file(path);
    pool.checkpoint().value();
    EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
  }
  file.flush().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Logging, ChangesThatADestructorDropsStillCountAndDiscardedOnesDoNot) {
  log_change(0, 7);
  file.discard().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  file = open_file(path);
  log_change(0, 8);
  file = {};
  EXPECT_EQ(pool.oldest_dirty_lsn(), 7);
}

TEST_F(Logging, LostChangesAreListedAndCanBeReleasedOnceTheirFileIsGone) {
  begin_log_at(7);
  log_change(0, 9);
  file = {};
  std::filesystem::copy_file(path, dir / "backup");
  std::filesystem::rename(dir / "backup", path);
  file = open_file(path);
  file.flush().value();
  // One of these is likely to get the old inode's number.
  for (int i = 0; i < 20; ++i) open_file(dir / std::to_string(i)).close().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 7);

  const std::vector<LostChanges> lost = pool.lost_changes();
  ASSERT_EQ(lost.size(), 1);
  EXPECT_EQ(lost[0].path, path);
  EXPECT_EQ(lost[0].oldest_lsn, 7);
  log_change(0, 10);
  file = {};
  pool.release_lost_changes(lost[0].id).value();
  EXPECT_EQ(code_of(pool.release_lost_changes(lost[0].id)), Errc::invalid_argument);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 9);

  pool.open_file(path).value().close().value();  // A reader recovers nothing.
  EXPECT_EQ(pool.lost_changes().size(), 1);
  open_file(path).close().value();  // Nor does a writer that redoes nothing.
  EXPECT_EQ(pool.lost_changes().size(), 1);
  file = open_file(path);
  log_change(0, 10);
  file.close().value();
  EXPECT_THAT(pool.lost_changes(), testing::IsEmpty());
}

TEST_F(Logging, ChangesThatAnOutsideTruncationMayHaveTakenAreLostEvenIfDiscarded) {
  begin_log_at(5);
  log_change(30, 6);
  resize_file(path, 0);
  file.discard().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
}

TEST_F(Logging, APageNeedsAnImageUnlessOneWasLoggedSinceItWasLastCopiedOrRead) {
  const auto needs_image = [&] { return file.write(0).value().needs_image(); };
  EXPECT_TRUE(file.overwrite(0).value().needs_image());  // It is dirty, but has no record.
  log_change(0, 4);  // As if appending the image had failed twice.
  EXPECT_TRUE(needs_image());
  file.write(0).value().mark_imaged(6);
  EXPECT_FALSE(needs_image());
  tap.before_wait = [&](const IoRequest&) { EXPECT_TRUE(needs_image()); };
  file.flush().value();
  EXPECT_THAT(asked, testing::ElementsAre(6));
  tap.before_wait = [](const IoRequest&) {};

  for (const BlockNumber block : ascending(0, 16)) file.write(block).value().mark_imaged(8);
  file.truncate(0).value();
  file.extend(1).value();
  EXPECT_TRUE(needs_image());
}

TEST_F(Logging, ChangesThatWereTruncatedCountUntilThatIsDurable) {
  begin_log_at(5);
  log_change(30, 6);
  file.truncate(10).value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Logging, TheLatchHoldsTheLogBackUntilTheOneMarkComes) {
  log_change(0, 100);
  for (const bool is_dirty : {true, false}) {
    pool.checkpoint().value();
    const Lsn start = is_dirty ? 100 : 200;
    if (is_dirty) file.write(1).value().mark_dirty();
    WriteGuard page = file.write(1).value();
    EXPECT_EQ(pool.oldest_dirty_lsn(), start);  // The record may have been appended by now.
    page.mark_dirty(start + 100);
    page.release();
    EXPECT_EQ(pool.oldest_dirty_lsn(), start);
  }
  pool.checkpoint().value();
  file.write(1).value().release();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Logging, AMarkBeforeTheRecordAsWellChangesNothing) {
  log_change(0, 100);
  pool.checkpoint().value();
  WriteGuard page = file.write(1).value();
  page.mark_dirty(100);
  page.mark_dirty(200);
  page.release();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 100);
  pool.checkpoint().value();
  EXPECT_THAT(asked, testing::ElementsAre(100, 200));
}

TEST_F(Logging, ACheckpointWaitsForAPageWhoseMarkHasYetToCome) {
  WriteGuard page = file.write(0).value();
  std::jthread checkpointer([&] { EXPECT_TRUE(pool.checkpoint()); });
  wait_until_others_sleep();
  page.mark_dirty(10);
  add_to_counter(std::move(page));
  checkpointer.join();
  EXPECT_EQ(stored_counter(path, 0), 1);
}

TEST_F(Logging, ARecordThatIsOlderThanItsLatchIsKeptFromAnEarlierBoundary) {
  log_change(0, 100);
  pool.checkpoint().value();
  log_change(0, 300);
  file.flush().value();
  log_change(1, 200);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 100);
  log_change(2, 50);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
}

TEST_F(Logging, RedoWithoutLsnsHoldsTheWholeLogBackUntilItIsDurable) {
  begin_log_at(500);
  add_to_counter(file.write(0).value());
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  log_change(1, 600);
  pool.checkpoint().value();
  add_to_counter(file.write(0).value());  // Now it is a hint.
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  EXPECT_EQ(BufferPool().oldest_dirty_lsn(), 0);
}

TEST_F(Logging, Invariant8_TheHookIsAskedAgainWhenLsnsGoBack) {
  answer = [](Lsn lsn) { return lsn + 50; };  // A commit record follows each change.
  for (const Lsn end : {1000U, 10U, 15U, 15U}) {
    log_change(0, end);
    pool.checkpoint().value();  // The log is emptied after each.
  }
  EXPECT_THAT(asked, testing::ElementsAre(1000, 10, 15, 15));
}

TEST_F(Logging, Invariant8_WithoutAHookAPageWaitsForTheEnginesWord) {
  pool_options.flush_log = nullptr;
  start(16, 40);
  pool.note_log_durable(50);
  log_change(0, 100);
  for (const BlockNumber block : ascending(1, 40)) log_change(block, 40);
  EXPECT_THAT(message_of(pool.checkpoint()), HasSubstr("durable only up to LSN 50"));
  EXPECT_EQ(code_of(file.truncate(20)), Errc::log_failed);
  for (const BlockNumber block : ascending(0, 40))
    EXPECT_EQ(stored_counter(path, block), block == 0 ? 0 : 1);

  for (const BlockNumber block : ascending(1, 16)) log_change(block, 100);
  EXPECT_EQ(code_of(file.pin(20)), Errc::log_failed);
  pool.note_log_durable(100);
  EXPECT_TRUE(can_pin_every_frame());
  EXPECT_EQ(stored_counter(path, 0), 1);
}

TEST_F(Logging, Invariant8_ATruncationComesAfterTheRecordsOfEveryFile) {
  const File other = open_file(dir / "other");
  other.extend(1).value();
  other.write(0).value().mark_dirty(100);  // It has the rows that were at the end of `file`.
  answer = [](Lsn) { return Error(make_error_code(std::errc::no_space_on_device)); };
  EXPECT_EQ(code_of(file.truncate(30)), std::errc::no_space_on_device);
  EXPECT_EQ(file.block_count(), 40);

  answer = [&](Lsn lsn) {
    EXPECT_EQ(file_size(path), file.block_count() * page_size);
    return lsn;
  };
  file.truncate(30).value();
  pool.checkpoint().value();
  file.truncate(20, /*record_end=*/120).value();
  EXPECT_THAT(asked, testing::ElementsAre(100, 100, 120));
  EXPECT_EQ(pool.oldest_dirty_lsn(), 100);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Logging, AnUnmarkedChangeIsCountedAndCausesNoWrite) {
  file.write(0).value().release();
  EXPECT_EQ(pool.stats().cache.unmarked_changes, 0);
  {
    const WriteGuard page = file.write(0).value();
    page.bytes()[counter_offset] = std::byte{1};
  }
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  pool.close().value();
  EXPECT_EQ(pool.stats().cache.unmarked_changes, 1);
  EXPECT_EQ(file.stats().cache.unmarked_changes, 1);
  EXPECT_EQ(file.stats().io.writes, 0);
}

TEST_F(Logging, Invariant8_TheLogMayBeEmptiedUnderALatch) {
  answer = [](Lsn lsn) { return lsn + 50; };
  for (const Lsn end : {100U, 1020U}) {
    log_change(0, 1000);
    WriteGuard page = file.write(1).value();
    pool.checkpoint().value();
    page.mark_dirty(end);
    page.release();
    file.write_back().value();
    EXPECT_EQ(asked.back(), end);
  }
}

TEST_F(Logging, Invariant8_ALowerWordFromTheEngineSaysThatItsLogBeginsAgain) {
  pool_options.flush_log = nullptr;
  start(16, 40);
  log_change(0, 900);
  pool.note_log_durable(1000);
  pool.note_log_durable(800);  // A thread that was overtaken.
  pool.checkpoint().value();
  pool.note_log_durable(0);
  WriteGuard page = file.write(0).value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  page.mark_dirty(950);
  page.release();
  EXPECT_EQ(code_of(file.write_back()), Errc::log_failed);
  pool.note_log_durable(950);
  EXPECT_TRUE(file.write_back());
}

TEST_F(Logging, TheVeryFirstRecordOfAnEngineWithoutAHookIsKeptToo) {
  pool_options.flush_log = nullptr;
  start(16, 40);
  add_to_counter(file.write(0).value());
  const WriteGuard page = file.write(0).value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
}

TEST_F(Logging, ALoggedOverwriteThatIsUnwoundIsALostChangeAndAnAbandonedOneIsNot) {
  begin_log_at(5);
  WriteGuard abandoned = file.overwrite(0).value();
  abandoned.mark_dirty(8);
  abandoned.abandon().value();
  const auto split = [&] {
    WriteGuard page = file.overwrite(1).value();
    page.mark_dirty(10);
    throw std::runtime_error("after the record");
  };
  EXPECT_THROW(split(), std::runtime_error);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 8);
  const std::vector<LostChanges> lost = pool.lost_changes();
  ASSERT_THAT(lost, testing::ElementsAre(testing::FieldsAre(testing::_, path, 8)));
  pool.release_lost_changes(lost[0].id).value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

}  // namespace
}  // namespace pageio::test
