#include <random>
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Replacing : public Writing {
 protected:
  static constexpr std::size_t frames = 1024;  // Two partitions.

  Replacing() {
    page_bytes = 1024;
    crash();
    open(frames, 12 * frames);
  }

  std::uint64_t misses_of(const Blocks& blocks) {
    const std::uint64_t before = pool.stats().cache.misses;
    for (const BlockNumber block : blocks) file.pin(block).value();
    return pool.stats().cache.misses - before;
  }

  // In a pool that other pages have filled.
  void warm_hot_set() {
    misses_of(ascending(frames, 3 * frames));
    for (int pass = 0; pass < 3; ++pass) misses_of(hot);
    ASSERT_EQ(misses_of(hot), 0);
  }

  const Blocks hot = ascending(0, frames / 2);
};

TEST_F(Replacing, AHotSetOfHalfThePoolSurvivesAScanOfTenTimesThePool) {
  warm_hot_set();
  EXPECT_TRUE(scans(ascending(2 * frames, 12 * frames)));
  EXPECT_LE(misses_of(hot), hot.size() / 20);
}

TEST_F(Replacing, AHotSetSurvivesAScanThatVisitsEachPageSeveralTimes) {
  warm_hot_set();
  Blocks rows;
  for (const BlockNumber block : ascending(4 * frames, 12 * frames))
    rows.insert(rows.end(), 3, block);
  EXPECT_TRUE(scans(rows));
  EXPECT_LE(misses_of(hot), hot.size() / 20);
}

TEST_F(Replacing, AHotSetSurvivesALoadThatFillsEachPageRowByRow) {
  for (const bool background_writer : {false, true}) {
    pool_options.background_writer = background_writer;
    crash();
    open(frames, 12 * frames);
    warm_hot_set();
    const BlockNumber first = file.extend(10 * frames).value();
    for (const BlockNumber block : ascending(first, file.block_count())) {
      for (int row = 0; row < 3; ++row) add_to_counter(file.write(block).value());
    }
    EXPECT_LE(misses_of(hot), hot.size() / 20);
  }
}

TEST_F(Replacing, ALoopLongerThanThePoolKeepsManyOfItsHits) {
  const Blocks loop = ascending(0, frames * 5 / 4);
  for (int pass = 0; pass < 5; ++pass) misses_of(loop);
  EXPECT_LT(misses_of(loop), loop.size() * 2 / 3);  // A plain clock would miss them all.
}

TEST_F(Replacing, ProbationGrowsForPagesThatAreUsedAgainAfterAWhile) {
  std::mt19937_64 random(1);
  Blocks recent;
  for (const BlockNumber newest : ascending(frames, 12 * frames)) {
    recent.insert(recent.end(), {newest, newest - (random() % (frames / 4))});
  }
  // One miss for each page is the least. A fixed tenth of the pool gives about 1.4.
  EXPECT_LT(misses_of(recent), 11 * frames * 11 / 10);
}

// One pin moves between the first frame and the last, so a search can see both of them pinned.
TEST_F(Replacing, Invariant7_APinThatMovesDuringTheSearchDoesNotMakeThePoolLookExhausted) {
  std::vector<Pin> pins;
  for (const BlockNumber block : ascending(0, frames)) pins.push_back(file.pin(block).value());
  pins.front().release();
  pins.back().release();
  const std::jthread mover([&](const std::stop_token& stop) {
    for (BlockNumber block = 0; !stop.stop_requested(); block = frames - 1 - block) {
      ASSERT_TRUE(file.pin(block));
    }
  });
  for (BlockNumber miss = 0; miss < (sanitized ? 100 : 2000); ++miss) {
    ASSERT_TRUE(file.pin(frames + miss));
  }
}

}  // namespace
}  // namespace pageio::test
