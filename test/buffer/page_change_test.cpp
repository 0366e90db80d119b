// What becomes of a page between the making of a WriteGuard and its end.
#include <stdexcept>
#include <thread>

#include "checksum/checksum.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

void set_counter(const WriteGuard& page, std::uint64_t counter) {
  std::memcpy(&page.bytes()[counter_offset], &counter, sizeof counter);
}

TEST_P(EveryMethod, AChangeIsStoredWithoutAMarkAndALatchAloneCausesNoWrite) {
  file_options.mode = OpenMode::read_write;
  open(16, 40);
  for (const BlockNumber block : ascending(0, 40)) file.write(block).value().release();
  file.flush().value();
  EXPECT_EQ(file.stats().io.writes, 0);

  set_counter(file.write(0).value(), 7);
  set_counter(file.pin(1).value().try_write().value(), 7);
  set_counter(file.read_optimistic(2).value().try_write().value(), 7);
  WriteGuard kept_pinned = file.write(3).value();
  set_counter(kept_pinned, 7);
  std::move(kept_pinned).unlatch().release();
  file.write(0).value().release();  // It changes nothing, and the page stays dirty.
  pool.close().value();
  for (const BlockNumber block : ascending(0, 4)) EXPECT_EQ(stored_counter(path, block), 7);
  EXPECT_EQ(file.stats().io.bytes_written, 4 * page_size);
  EXPECT_EQ(pool.stats().cache.unmarked_changes, 0);
}

TEST_P(EveryMethod, AnOverwriteThatIsGivenUpLeavesTheOldPageWhereverThatWas) {
  file_options.mode = OpenMode::read_write;
  const std::vector<std::function<void(WriteGuard)>> ways_to_give_up{
      [](WriteGuard page) {
        page.abandon().value();
        EXPECT_FALSE(page);
      },
      [](WriteGuard /*page*/) { throw std::runtime_error("no new page"); }};
  enum : BlockNumber { absent = 0, clean = 1, dirty = 2, never_written = 40 };
  for (const auto& give_up : ways_to_give_up) {
    open(16, 40);
    file.extend(1).value();
    file.pin(clean).value();
    set_counter(file.write(dirty).value(), 7);
    for (const BlockNumber block : {absent, clean, dirty, never_written}) {
      try {
        WriteGuard page = file.overwrite(block).value();
        set_counter(page, 9);
        give_up(std::move(page));
      } catch (const std::runtime_error& failure) {
        EXPECT_STREQ(failure.what(), "no new page");
      }
    }
    EXPECT_EQ(counter_in(file.read(dirty).value()), 7);
    for (const BlockNumber block : {absent, clean, never_written})
      EXPECT_TRUE(is_page(file.pin(block), block));
    EXPECT_TRUE(can_pin_every_frame());
    pool.close().value();
    EXPECT_EQ(stored_counter(path, dirty), 7);
    EXPECT_EQ(file.stats().io.bytes_written, page_size);
  }
}

class Changing : public Writing {
 protected:
  // Each page's counter is 1, and none is in the pool.
  Changing() {
    for (const BlockNumber block : ascending(0, 40)) add_to_counter(file.write(block).value());
    file.flush().value();
    file.drop_clean_pages().value();
  }
};

TEST_F(Changing, AnOverwriteThatIsReleasedStoresItsPageEvenIfThatIsZeros) {
  file.overwrite(0).value();
  file.pin(1).value();
  file.overwrite(1).value().unlatch().release();
  try {
    throw std::runtime_error("earlier");
  } catch (const std::runtime_error&) {
    file.overwrite(2).value();
  }
  // An exception that was in flight before the overwrite began does not unwind past it.
  const auto overwrite_at_end = [](const File* of) { of->overwrite(3).value(); };
  const auto unwind = [&] {
    const std::unique_ptr<const File, decltype(overwrite_at_end)> guard(&file, overwrite_at_end);
    throw std::runtime_error("another");
  };
  EXPECT_THROW(unwind(), std::runtime_error);
  file.flush().value();
  for (const BlockNumber block : ascending(0, 4)) EXPECT_EQ(stored_counter(path, block), 0);
}

TEST_F(Changing, ThoseWhoWaitForAnOverwriteGetTheNewPageOrTheOld) {
  for (const BlockNumber block : {0U, 1U}) {
    WriteGuard page = file.overwrite(block).value();
    set_counter(page, 9);
    EXPECT_FALSE(file.try_pin(block));
    EXPECT_EQ(code_of(file.pin(block)), Errc::page_held);
    EXPECT_EQ(code_of(file.overwrite(block)), Errc::page_held);
    std::jthread reader(
        [&] { EXPECT_EQ(counter_in(file.read(block).value()), block == 0 ? 9 : 1); });
    wait_until_others_sleep();
    block == 0 ? page.release() : page.abandon().value();
  }
}

TEST_F(Changing, ATornPageIsStillTornAfterAnOverwriteThatWasGivenUp) {
  flip_bit(path, 2000);
  WriteGuard page = file.overwrite(0).value();
  page.mark_dirty();
  page.abandon().value();
  file.flush().value();
  EXPECT_EQ(code_of(file.pin(0)), Errc::corrupt_page);
}

TEST_F(Changing, OnlyAnOverwriteCanBeAbandoned) {
  WriteGuard page = file.write(0).value();
  EXPECT_EQ(code_of(page.abandon()), Errc::invalid_argument);
  EXPECT_TRUE(page);
}

TEST_F(Changing, AFlushFailsUnderTheCallersOwnLatchOnlyIfThePageHasChanged) {
  const WriteGuard page = file.write(0).value();
  EXPECT_TRUE(file.flush());
  std::jthread([&] { EXPECT_TRUE(pool.checkpoint()); }).join();
  set_counter(page, 2);
  EXPECT_EQ(code_of(file.flush()), Errc::page_held);
}

TEST_F(Changing, AWriteThatFailsUnderAnIdleLatchLeavesThePageDirty) {
  add_to_counter(file.write(0).value());
  WriteGuard page;
  tap.before_wait = [&](const IoRequest&) { page = file.write(0).value(); };
  fail(IoOperation::write, EIO);
  EXPECT_FALSE(file.write_back());
  page.release();
  tap.before_wait = [](const IoRequest&) {};
  fail(IoOperation::write, 0);
  const std::uint64_t writes = file.stats().io.writes;
  file.write_back().value();
  EXPECT_EQ(file.stats().io.writes, writes + 1);
}

TEST_F(Changing, APageThatEndsInItsOwnCrcIsSeenToChange) {
  for (const std::uint64_t counter : {2U, 3U}) {
    WriteGuard page = file.write(0).value();
    set_counter(page, counter);
    const std::uint32_t crc = detail::crc32c_of(page.bytes().first(page_size - sizeof crc));
    std::memcpy(&page.bytes()[page_size - sizeof crc], &crc, sizeof crc);
    page.release();
    file.flush().value();
    EXPECT_EQ(stored_counter(path, 0), counter);
  }
}

TEST_F(Changing, APinThatOutlivesItsFileGivesNoGuardThatCouldNotBeStored) {
  Pin pin = file.pin(0).value();
  file = {};
  EXPECT_EQ(code_of(pin.try_write()), Errc::closed);
  EXPECT_EQ(counter_in(std::move(pin).read()), 1);
}

}  // namespace
}  // namespace pageio::test
