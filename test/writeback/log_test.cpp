#include <stdexcept>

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

  void log_change(BlockNumber block, Lsn from, Lsn to) {
    WriteGuard page = file.write(block).value();
    page.mark_dirty(from);
    page.mark_dirty(to);
    add_to_counter(std::move(page));
  }

  std::vector<Lsn> asked;
  std::size_t writes_when_asked = 0;
  LogHook answer = [](Lsn lsn) { return lsn; };
};

TEST_F(Logging, Invariant8_TheHookComesFirstOnceForABatchAndOnlyIfItIsNeeded) {
  answer = [](Lsn lsn) { return lsn + 50; };
  for (const BlockNumber block : {9U, 1U, 5U}) log_change(block, 10, 100 + block);
  pool.checkpoint().value();
  EXPECT_THAT(asked, testing::ElementsAre(109));
  EXPECT_EQ(writes_when_asked, 0);

  log_change(1, 120, 159);
  add_to_counter(file.write(2).value());
  file.flush().value();
  EXPECT_EQ(asked.size(), 1);

  log_change(1, 159, 160);
  EXPECT_TRUE(can_pin_every_frame());
  EXPECT_THAT(asked, testing::ElementsAre(109, 160));
}

TEST_F(Logging, Invariant8_AHookThatFailsThrowsOrFallsShortStopsTheWrites) {
  for (const BlockNumber block : ascending(0, 16)) log_change(block, 1, 20);
  const std::vector<std::pair<LogHook, std::string>> hooks{
      {[](Lsn) { return Error(make_error_code(std::errc::no_space_on_device)); }, "No space"},
      {[](Lsn) -> Lsn { throw std::runtime_error("gone"); }, "the log hook threw: gone"},
      {[](Lsn lsn) { return lsn - 1; }, "asked for LSN 20 and answered 19"}};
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

TEST_F(Logging, DestructorsNeverCallTheHook) {
  log_change(0, 1, 2);
  file = {};
  pool = {};
  EXPECT_TRUE(asked.empty());
}

TEST_F(Logging, TheOldestDirtyLsnFollowsAChangeUntilItIsSynced) {
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  log_change(0, 30, 40);
  log_change(1, 0, 20);
  log_change(1, 40, 50);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);
  EXPECT_TRUE(can_pin_every_frame());  // They are written and gone.
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0);

  std::vector<std::optional<Lsn>> meanwhile;
  log_change(2, 50, 60);
  tap.before_wait = [&](const IoRequest& request) {
    meanwhile.push_back(pool.oldest_dirty_lsn());
    if (request.operation == IoOperation::write) log_change(2, 60, 70);
  };
  pool.checkpoint().value();
  EXPECT_THAT(meanwhile, testing::ElementsAre(0, 0, 0));  // The write, the file, its directory.
  EXPECT_EQ(pool.oldest_dirty_lsn(), 60);
}

TEST_F(Logging, TheOldestDirtyLsnDoesNotPassAFailedWrite) {
  log_change(0, 5, 6);
  fail(IoOperation::write, EIO);
  EXPECT_FALSE(pool.checkpoint());
  log_change(0, 8, 9);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
  fail(IoOperation::write, 0);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Logging, TheOldestDirtyLsnDoesNotPassAFailedSyncUntilTheFileIsRecovered) {
  log_change(0, 5, 6);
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
  log_change(0, 5, 6);
  file.discard().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  file = open_file(path);
  log_change(0, 7, 8);
  file = {};
  EXPECT_EQ(pool.oldest_dirty_lsn(), 7);
}

TEST_F(Logging, LostChangesAreListedAndCanBeReleasedOnceTheirFileIsGone) {
  log_change(0, 7, 8);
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
  log_change(0, 9, 10);
  file = {};
  pool.release_lost_changes(lost[0].id).value();
  EXPECT_EQ(code_of(pool.release_lost_changes(lost[0].id)), Errc::invalid_argument);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 9);

  pool.open_file(path).value().close().value();  // A reader recovers nothing.
  EXPECT_EQ(pool.lost_changes().size(), 1);
  open_file(path).close().value();
  EXPECT_THAT(pool.lost_changes(), testing::IsEmpty());
}

TEST_F(Logging, ChangesThatAnOutsideTruncationMayHaveTakenAreLostEvenIfDiscarded) {
  log_change(30, 5, 6);
  resize_file(path, 0);
  file.discard().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
}

TEST_F(Logging, APageNeedsAnImageUnlessOneWasLoggedSinceItWasLastCopiedOrRead) {
  const auto needs_image = [&] { return file.write(0).value().needs_image(); };
  EXPECT_TRUE(file.overwrite(0).value().needs_image());  // It is dirty, but has no record.
  log_change(0, 3, 4);  // As if appending the image had failed twice.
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
  log_change(30, 5, 6);
  file.truncate(10).value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 5);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

}  // namespace
}  // namespace pageio::test
