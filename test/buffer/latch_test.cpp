#include <atomic>
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

using Latching = Writing;

TEST_F(Latching, ATryKeepsThePinUnlessItSucceeds) {
  Pin first = file.pin(0).value();
  Pin second = file.pin(0).value();
  ReadGuard reader = first.try_read().value();
  EXPECT_FALSE(first);
  EXPECT_EQ(code_of(second.try_write()), Errc::latched);
  second = second.try_read().value().unlatch();

  first = std::move(reader).unlatch();
  const WriteGuard writer = second.try_write().value();
  EXPECT_EQ(code_of(first.try_read()), Errc::latched);
  EXPECT_EQ(code_of(first.try_write()), Errc::latched);
  EXPECT_TRUE(first);
}

TEST_F(Latching, AWaitingWriterGoesBeforeLaterReaders) {
  ReadGuard early = file.read(0).value();
  const std::jthread writer([&] { add_to_counter(file.write(0).value()); });
  wait_until([&] { return !file.pin(0).value().try_read(); });
  const std::jthread late([&] { EXPECT_EQ(counter_in(file.read(0).value()), 1); });
  early.release();
}

TEST_F(Latching, AWriterIsNotStarvedByOneThatLatchesAgainAtOnce) {
  Pin pin = file.pin(0).value();
  WriteGuard held = pin.try_write().value();
  const std::jthread other([&] { add_to_counter(file.write(0).value()); });
  // The other gets the CPU only while the latch is held.
  int rounds = 0;
  for (; counter_in(held.bytes()) == 0; ++rounds) {
    wait_until_others_sleep();
    held = std::move(held).unlatch().write().value();
  }
  EXPECT_LE(rounds, 3);
}

TEST_F(Latching, OverwriteGivesAZeroedDirtyPageWithoutReading) {
  for (const BlockNumber block : {1U, 2U}) add_to_counter(file.write(block).value(), 7);
  file.flush().value();
  file.drop_clean_pages().value();
  flip_bit(path, (2 * page_size) + 3000);
  ASSERT_EQ(code_of(file.pin(2)), Errc::corrupt_page);
  ASSERT_EQ(counter_in(file.read(1).value()), 7);

  const std::size_t reads = tap.requests().size();
  for (const BlockNumber block : {0U, 1U, 2U})
    file.overwrite(block).value();  // Absent, present, torn.
  EXPECT_EQ(tap.requests().size(), reads);
  EXPECT_EQ(code_of(file.overwrite(40)), Errc::out_of_range);
  file.flush().value();
  for (const BlockNumber block : {0U, 1U, 2U}) EXPECT_EQ(stored_counter(path, block), 0);
}

TEST_F(Latching, OverwriteWaitsForAReadThatIsUnderWay) {
  for (const BlockNumber block : ascending(0, 8)) add_to_counter(file.write(block).value(), 7);
  file.flush().value();
  file.drop_clean_pages().value();
  flip_bit(path, (3 * page_size) + 3000);
  ReadStream stream = file.stream(Blocks{0, 5, 3, 7}).value();
  next_of(stream).value();
  ASSERT_GT(tap.in_flight(), 0);
  for (const BlockNumber block : {5U, 3U}) add_to_counter(file.overwrite(block).value());
  for (const std::uint64_t counter : {1U, 1U, 7U}) {
    EXPECT_EQ(counter_in(next_of(stream).value().read()), counter);
  }
}

}  // namespace
}  // namespace pageio::test
