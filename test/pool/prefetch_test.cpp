// The calls for an engine that does not own the loop: prefetch, try_pin and write_back.
#include <algorithm>
#include <set>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

class Prefetching : public Rig {
 protected:
  void SetUp() override {
    io = tap.on(io);
    tap.before_wait = [this](const IoRequest&) { ++waits; };
  }

  // The first block and the length in pages of each read.
  [[nodiscard]] std::vector<std::pair<BlockNumber, std::uint64_t>> reads() const {
    std::vector<std::pair<BlockNumber, std::uint64_t>> all;
    for (const IoRequest& read : tap.requests())
      all.emplace_back(read.offset / page_size, read.bytes / page_size);
    return all;
  }

  void visit(const Blocks& blocks) const {
    for (const BlockNumber block : blocks) ASSERT_TRUE(is_page(file.pin(block), block));
  }

  int waits = 0;
};

TEST_P(EveryMethod, PrefetchedPagesNeedNoReadOfTheirOwn) {
  open(256, 600);
  const Blocks blocks = shuffled(ascending(0, 600, 15), 1);
  EXPECT_EQ(file.prefetch(blocks).value(), blocks.size());
  EXPECT_EQ(file.prefetch(blocks).value(), 0U);
  for (const BlockNumber block : blocks) EXPECT_TRUE(is_page(file.pin(block), block));
  EXPECT_EQ(file.stats().cache.misses, 0U);
  EXPECT_EQ(file.stats().cache.look_ahead_used, blocks.size());
  EXPECT_EQ(file.stats().io.reads, blocks.size());
}

TEST_P(EveryMethod, Invariant7_PrefetchesYieldToDemandAndHoldUpNoClose) {
  open(64, 600);
  for (BlockNumber first = 0; first < 600; first += 50) {
    EXPECT_LE(file.prefetch(BlockRange::between(first, 600)).value(), 16U);
  }
  EXPECT_TRUE(can_pin_every_frame());
  file.prefetch(BlockRange::between(300, 600)).value();
  EXPECT_EQ(message_of(file.close()), "success");
  EXPECT_EQ(code_of(file.prefetch({1})), Errc::closed);
  EXPECT_FALSE(file.try_pin(1));
}

TEST_P(EveryMethod, TryPinGivesOnlyAPageThatIsThere) {
  open(16, 8);
  EXPECT_FALSE(file.try_pin(3));
  EXPECT_FALSE(file.try_pin(8));
  EXPECT_EQ(file.stats().io.reads + file.requests_in_flight().size(), 0U);
  file.pin(3).value();
  EXPECT_TRUE(is_page(file.try_pin(3).value_or(Pin()), 3));
}

TEST_F(Prefetching, TryPinSeesAReadEndThatNobodyWaitsFor) {
  io = {.method = Method::worker, .always_offload = true};
  open(16, 8);
  file.prefetch({5}).value();
  wait_until([&] { return file.try_pin(5).has_value(); });
  EXPECT_TRUE(is_page(file.pin(5), 5));
  EXPECT_EQ(file.stats().io.reads, 1U);
}

TEST_F(Prefetching, ItSortsAndMergesAndPassesOverWhatNeedsNoRead) {
  open(256, 100);
  file.pin(40).value();
  EXPECT_EQ(file.prefetch({12, 90, 10, 11, 41, 40, 39, 11, 100, ~BlockNumber{0}}).value(), 6U);
  using Reads = decltype(reads());
  EXPECT_EQ(reads(), (Reads{{40, 1}, {10, 3}, {39, 1}, {41, 1}, {90, 1}}));
  EXPECT_EQ(file.prefetch(BlockRange::between(98, ~BlockNumber{0})).value(), 2U);
  EXPECT_EQ(code_of(file.prefetch(BlockRange::between(2, 1))), Errc::invalid_argument);
}

TEST_F(Prefetching, OverItsBudgetItPrefersTheFirstBlocks) {
  open(64, 200);
  Blocks blocks = ascending(0, 200);
  std::ranges::reverse(blocks);
  EXPECT_EQ(file.prefetch(blocks).value(), 16U);
  visit(ascending(184, 200));
  EXPECT_EQ(file.stats().cache.misses, 0U);
}

TEST_F(Prefetching, ItWaitsNeitherForASlotNorForAWrite) {
  io.max_requests = 8;
  file_options.mode = OpenMode::read_write;
  open(256, 2000);
  waits = 0;
  EXPECT_EQ(file.prefetch(ascending(1000, 1200, 4)).value(), 7U);
  EXPECT_EQ(waits, 0);

  for (BlockNumber block = 0; block < 256; ++block) file.overwrite(block).value();
  waits = 0;
  const std::size_t writes = tap.requests(IoOperation::write).size();
  EXPECT_LT(file.prefetch(BlockRange::between(500, 564)).value(), 64U);
  EXPECT_EQ(waits, 0);
  EXPECT_EQ(tap.requests(IoOperation::write).size(), writes);
}

TEST_F(Prefetching, ReadsThatNobodyCameForMakeWayForNewOnes) {
  for (const std::uint32_t slots : {8U, 1024U}) {
    io = {.method = Method::sync, .max_requests = slots};
    open(64, 2000);
    for (BlockNumber first = 0; first < 2000; first += 20) {
      ASSERT_EQ(file.prefetch(ascending(first, first + 20, 4)).value(), 5U);
    }
    visit({0, 1996});
    EXPECT_EQ(file.stats().cache.misses, 1U);
  }
}

TEST_F(Prefetching, Invariant7_ItTakesNoSlotFromAStream) {
  io = {.method = Method::sync, .max_requests = 16};
  open(512, 2000);
  ReadStream stream = file.stream(ascending(0, 40, 10), {.all_needed = true}).value();
  next_of(stream).value();
  ASSERT_EQ(file.requests_in_flight().size(), 3);
  file.prefetch(ascending(1000, 2000, 10)).value();
  EXPECT_EQ(file.stats().io.reads_cancelled, 0);
}

TEST_P(EveryMethod, Invariant7_PrefetchesThatNobodyCameForSpareTheHotPages) {
  open(512, 4000);
  for (int round = 0; round < 3; ++round) EXPECT_TRUE(scans(ascending(0, 64)));
  for (BlockNumber first = 1000; first < 4000; first += 10) {
    file.prefetch(BlockRange::between(first, first + 10)).value();
    for (BlockNumber hot = 0; hot < 64; ++hot) ASSERT_TRUE(file.try_pin(hot)) << first;
  }
}

TEST_F(Prefetching, PagesOutlastOtherMissesButNotForEver) {
  io = {.method = Method::sync};
  open(512, 4000);
  visit(ascending(3000, 4000));
  ASSERT_EQ(file.prefetch(BlockRange::between(0, 128)).value(), 128U);
  visit({0, 32, 64, 96});  // Which carries out the four reads.
  visit(ascending(1000, 1100));
  EXPECT_EQ(file.stats().cache.look_ahead_wasted, 0U);
  visit(ascending(1100, 3000));
  EXPECT_EQ(file.stats().cache.look_ahead_wasted, 124U);
}

TEST_F(Prefetching, Invariant5_AFailedPrefetchIsNeitherServedNorRemembered) {
  open(64, 8);
  flip_bit(path, (2 * page_size) + 100);
  file.prefetch({1, 2, 3}).value();
  visit({1, 3});
  EXPECT_FALSE(file.try_pin(2));
  EXPECT_EQ(code_of(file.pin(2)), Errc::corrupt_page);
  flip_bit(path, (2 * page_size) + 100);
  EXPECT_EQ(file.prefetch({2}).value(), 1U);
  visit({2});
}

TEST_F(Prefetching, AStreamWhoseBlocksAreAllNeededStartsThemAllBeforeItWaits) {
  open(256, 400);
  const Blocks blocks = shuffled(ascending(0, 320, 10), 1);
  std::set<std::size_t> started_at_waits;
  tap.before_wait = [&](const IoRequest&) { started_at_waits.insert(tap.requests().size()); };
  EXPECT_TRUE(scans(blocks, {.all_needed = true}));
  EXPECT_EQ(started_at_waits, std::set<std::size_t>{32});
}

TEST_P(EveryMethod, WriteBackWritesWithoutASync) {
  file_options.mode = OpenMode::read_write;
  open(64, 40);
  for (const BlockNumber block : {3U, 4U, 30U}) {
    WriteGuard page = file.overwrite(block).value();
    page.bytes()[100] = std::byte{7};
    page.mark_dirty(block);
    EXPECT_EQ(code_of(file.write_back()), Errc::page_held);
  }
  file.write_back().value();
  for (const BlockNumber block : {3U, 4U, 30U}) {
    EXPECT_EQ(pread_bytes(path, (block * page_size) + 100, 2), (Bytes{std::byte{7}, {}}));
  }
  EXPECT_EQ(file.stats().io.syncs, 0U);
  EXPECT_EQ(pool.oldest_dirty_lsn(), 0U);
  file.flush().value();
  EXPECT_EQ(file.stats().io.bytes_written, 3 * page_size);
  EXPECT_EQ(pool.oldest_dirty_lsn(), std::nullopt);
}

TEST_F(Prefetching, Invariant9_AFailedWriteBackLeavesThePageForTheNext) {
  file_options.mode = OpenMode::read_write;
  open(64, 8);
  file.overwrite(2).value();
  int error = ENOSPC;
  tap.on_completion = [&](const IoRequest&, IoCompletion& completion) { completion.error = error; };
  EXPECT_EQ(code_of(file.write_back()), std::errc::no_space_on_device);
  error = 0;
  file.write_back().value();
  EXPECT_EQ(tap.requests(IoOperation::write).size(), 2U);
}

}  // namespace
}  // namespace pageio::test
