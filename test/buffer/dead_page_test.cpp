// WriteGuard::mark_dead.
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class DeadPages : public Writing {
 protected:
  void start_with_log(std::size_t frames) {
    pool_options.flush_log = [this](Lsn lsn) -> Result<Lsn> {
      if (log_fails) return Error(Errc::log_failed);
      return durable = lsn;
    };
    start(frames, 400);
  }

  Lsn durable = 0;
  bool log_fails = false;
};

TEST_F(DeadPages, AreNotWrittenThoughTheirNeighboursAre) {
  for (const BlockNumber block : ascending(0, 3)) add_to_counter(file.write(block).value());
  file.flush().value();
  for (const BlockNumber block : ascending(0, 3)) add_to_counter(file.write(block).value());
  file.write(1).value().mark_dead();
  file.close().value();
  EXPECT_EQ(file.stats().io.bytes_written, 5 * page_size);
  EXPECT_EQ(stored_counter(path, 0), 2);
  EXPECT_EQ(stored_counter(path, 1), 1);
  EXPECT_EQ(stored_counter(path, 2), 2);
}

TEST_F(DeadPages, CountAsDirtyUntilTheirRecordIsDurable) {
  start_with_log(16);
  log_change(0, 10);
  pool.checkpoint().value();
  log_change(3, 20);
  file.write(3).value().mark_dead(30);
  log_fails = true;
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::log_failed);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 10);
  log_fails = false;
  pool.checkpoint().value();
  EXPECT_EQ(durable, 30);
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
  EXPECT_EQ(file.stats().io.bytes_written, page_size);
}

TEST_F(DeadPages, MakeRoomBeforeAnyOtherPageGoes) {
  start_with_log(128);
  for (int visit = 0; visit < 3; ++visit) {
    for (const BlockNumber block : ascending(0, 128)) file.read(block).value();
  }
  for (const BlockNumber block : ascending(64, 96)) file.write(block).value().mark_dead(block);
  for (const BlockNumber block : ascending(128, 160)) file.read(block).value();
  for (const BlockNumber block : ascending(0, 128))
    EXPECT_EQ(file.try_pin(block).has_value(), block < 64 || block >= 96) << block;
  EXPECT_EQ(file.stats().io.writes, 0);
}

TEST_F(DeadPages, ComeBackToLifeWithTheNextChange) {
  for (const BlockNumber block : ascending(0, 4)) file.write(block).value().mark_dead();
  add_to_counter(file.overwrite(0).value(), 5);
  {
    const WriteGuard unmarked = file.write(1).value();
    unmarked.bytes()[counter_offset] = std::byte{5};
    WriteGuard twice = file.write(2).value();
    twice.mark_dead();
    add_to_counter(std::move(twice), 5);
  }
  file.flush().value();
  add_to_counter(file.overwrite(3).value(), 5);
  file.close().value();
  for (const BlockNumber block : ascending(0, 4)) EXPECT_EQ(stored_counter(path, block), 5);
}

TEST_F(DeadPages, AreWrittenIfTheyAreGivenTheBytesThatTheyDiedWith) {
  add_to_counter(file.write(0).value());
  file.flush().value();
  for (const bool dies : {true, false}) {
    WriteGuard page = file.write(0).value();
    std::ranges::fill(page.bytes(), std::byte{0});
    if (dies) page.mark_dead();
    page.release();
    file.flush().value();
  }
  EXPECT_EQ(stored_counter(path, 0), 0);
}

TEST_F(DeadPages, KeepTheirRecordsIfTheyComeBackBeforeTheLogIsDurable) {
  pool_options.flush_log = [this](Lsn lsn) {
    if (lsn == 30) log_change(3, 40);
    return lsn;
  };
  start(16, 40);
  log_change(0, 10);
  pool.checkpoint().value();
  log_change(3, 20);
  file.write(3).value().mark_dead(30);
  pool.checkpoint().value();
  EXPECT_EQ(pool.oldest_dirty_lsn(), 10);
}

TEST_F(DeadPages, AreWrittenIfAFailedWriteMayHaveTornThem) {
  add_to_counter(file.write(0).value());
  fail(IoOperation::write, ENOSPC);
  EXPECT_EQ(code_of(file.flush()), std::errc::no_space_on_device);
  fail(IoOperation::write, 0);
  add_to_counter(file.write(0).value());
  file.write(0).value().mark_dead();
  file.flush().value();
  EXPECT_EQ(stored_counter(path, 0), 2);
}

TEST_F(DeadPages, AnAbandonedOverwriteTakesItsMarkBack) {
  add_to_counter(file.write(0).value());
  WriteGuard page = file.overwrite(0).value();
  page.mark_dead();
  page.abandon().value();
  file.close().value();
  EXPECT_EQ(stored_counter(path, 0), 1);
}

}  // namespace
}  // namespace pageio::test
