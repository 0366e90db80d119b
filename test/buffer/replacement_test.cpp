#include "buffer/replacement.hpp"

#include <random>
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Replacing : public Writing {
 protected:
  static constexpr std::size_t frames = 512;

  Replacing() {
    page_bytes = 1024;
    pool = {};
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
    pool = {};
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

// One pin moves between the first frame and the last, so a pass can see both of them pinned.
TEST(Replacement, Invariant7_APinThatMovesDuringThePassDoesNotMakeThePoolLookExhausted) {
  using detail::Hold;
  const auto unpin = [](detail::Frame& frame, Hold hold) {
    for (detail::FrameState seen = frame.word.load(); !frame.word.try_unpin(seen, hold);) {
    }
  };
  const auto pin = [](detail::Frame& frame) {
    for (detail::FrameState seen = frame.word.load();
         !frame.word.try_pin(seen, Hold::pin, false);) {
    }
  };
  std::vector<detail::Frame> frames(4096);
  detail::Replacement replacement(frames, 4, 1);
  for (detail::Frame& frame : frames) {
    frame.word.map(detail::FillMode::overwrite, /*is_writable=*/true);
    frame.word.mark_dirty();  // So that the pass only names a victim, and takes none.
    pin(frame);
    unpin(frame, Hold::exclusive);
  }
  unpin(frames.front(), Hold::pin);
  const std::jthread mover([&](const std::stop_token& stop) {
    for (detail::Frame *from = &frames.back(), *to = &frames.front(); !stop.stop_requested();
         std::swap(from, to)) {
      unpin(*from, Hold::pin);
      pin(*to);
    }
  });
  for (int pass = 0; pass < (sanitized ? 100 : 2000); ++pass) {
    ASSERT_NE(replacement.take_any().status, detail::AllocStatus::exhausted);
  }
}

}  // namespace
}  // namespace pageio::test
