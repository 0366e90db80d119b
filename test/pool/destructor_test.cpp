// What the destructors of a File and of a pool store, and how a loss is told.
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, DestroyingOrAssigningOverAFileOrItsPoolStoresItsPages) {
  file_options.mode = OpenMode::create;
  const std::vector<std::function<void()>> endings{
      [&] { const File destroyed = std::move(file); }, [&] { file = open_file(dir / "other"); },
      [&] { const BufferPool destroyed = std::move(pool); }, [&] { open_pool(16); }};
  for (const auto& end : endings) {
    remove(path);
    open(64, 0);
    file.extend(100).value();
    for (const BlockNumber block : shuffled(ascending(0, 100), 1))
      add_to_counter(file.write(block).value());
    const Pin pin = file.pin(5).value();
    const ReadGuard page = file.read(6).value();
    end();
    for (const BlockNumber block : ascending(0, 100)) EXPECT_EQ(stored_counter(path, block), 1);
    EXPECT_NE(code_of(pool.close()), Errc::changes_lost);
  }
}

TEST_P(EveryMethod, DiscardingAFileOrAPoolWritesNothing) {
  file_options.mode = OpenMode::read_write;
  for (const bool whole_pool : {false, true}) {
    open(16, 4);
    const std::string before = read_text(path);
    add_to_counter(file.write(1).value());
    (whole_pool ? pool.discard() : file.discard()).value();
    EXPECT_EQ(code_of(pool.close()), whole_pool ? Errc::closed : std::error_code());
    EXPECT_EQ(file.stats().io.syncs, 0);
    EXPECT_TRUE(read_text(path) == before);
  }
}

class Destroying : public Writing {
 protected:
  void use_a_log() {
    pool_options.flush_log = [](Lsn lsn) {
      ADD_FAILURE() << "the hook was called";
      return lsn;
    };
    start(16, 40);
  }
};

TEST_F(Destroying, SyncsTheFileAfterItsWritesAndThenItsDirectory) {
  for (const bool whole_pool : {false, true}) {
    start(16, 40);
    add_to_counter(file.write(0).value());
    std::vector<IoOperation> operations;
    tap.on_submit = [&](const IoRequest& request) { operations.push_back(request.operation); };
    whole_pool ? void(pool = {}) : void(file = {});
    tap.on_submit = [](const IoRequest&) {};
    EXPECT_THAT(operations,
                testing::ElementsAre(IoOperation::write, IoOperation::sync, IoOperation::sync));
  }
}

TEST_F(Destroying, DoesNotWaitForALatchAndTheNextCheckpointTellsOnce) {
  add_to_counter(file.write(1).value());
  WriteGuard held;
  std::jthread([&] { held = file.write(0).value(); }).join();
  file = {};
  EXPECT_EQ(stored_counter(path, 1), 1);
  const Result<void> told = pool.checkpoint();
  EXPECT_EQ(code_of(told), Errc::changes_lost);
  EXPECT_THAT(message_of(told), testing::AllOf(HasSubstr("table.dat"), HasSubstr("WriteGuard")));
  add_to_counter(std::move(held));
  EXPECT_TRUE(pool.checkpoint());
}

TEST_F(Destroying, AFailedWriteOrSyncFailsTheCloseOfThePoolWhichClosesAllTheSame) {
  for (const IoOperation operation : {IoOperation::write, IoOperation::sync}) {
    start(16, 40);
    File other = open_file(dir / "other");
    other.grow_to(1).value();
    add_to_counter(other.write(0).value());
    log_change(0, 10);
    fail(operation, ENOSPC);
    file = {};
    other = {};
    fail(operation, 0);
    EXPECT_EQ(pool.lost_changes().size(), 1);
    EXPECT_THAT(message_of(pool.close()), testing::ContainsRegex("table.dat.*No space.*: 2"));
    EXPECT_EQ(code_of(pool.close()), Errc::closed);
  }
}

TEST_F(Destroying, WritesWhatTheLogCoversAndListsTheRestWithoutFailing) {
  use_a_log();
  for (const BlockNumber block : ascending(0, 6)) log_change(block, 10 * (block + 1));
  pool.note_log_durable(30);
  WriteGuard held = file.write(6).value();
  held.mark_dirty(70);
  file = {};
  for (const BlockNumber block : ascending(0, 6))
    EXPECT_EQ(stored_counter(path, block), block < 3 ? 1 : 0);
  EXPECT_TRUE(pool.checkpoint());
  EXPECT_THAT(pool.lost_changes(),
              testing::ElementsAre(testing::Field(&LostChanges::oldest_lsn, 30)));
  EXPECT_EQ(pool.oldest_dirty_lsn(), 30);
}

TEST_F(Destroying, AnUnloggedChangeThatIsLostWithALoggedOneIsTold) {
  use_a_log();
  log_change(0, 10);
  add_to_counter(file.write(0).value());
  file = {};
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::changes_lost);
}

TEST_F(Destroying, APoolDoesNotCallTheHookEither) {
  use_a_log();
  log_change(0, 10);
  log_change(1, 20);
  pool.note_log_durable(10);
  pool = {};
  EXPECT_EQ(stored_counter(path, 0), 1);
  EXPECT_EQ(stored_counter(path, 1), 0);
}

}  // namespace
}  // namespace pageio::test
