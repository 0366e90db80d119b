// BufferPool::resident_pages and BufferPool::warm_up.
#include <future>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

std::future<std::uint64_t> start_warm_up(const BufferPool& pool, PageList list) {
  const auto end = std::make_shared<std::promise<std::uint64_t>>();
  pool.warm_up(std::move(list), [end](std::uint64_t pages) { end->set_value(pages); }).value();
  return end->get_future();
}

PageList list_of(const std::filesystem::path& path, const Blocks& blocks) {
  PageList list{.paths = {path}};
  for (const BlockNumber block : blocks) list.pages.push_back({.block = block});
  return list;
}

TEST_P(EveryMethod, AWarmRestartIntoASmallerPoolBringsBackTheHottestPages) {
  open(1000, 3000);
  const Blocks hot = ascending(1, 2000, 10);
  for (const BlockNumber block : shuffled(ascending(0, 2400, 4), 1)) file.pin(block).value();
  for (int visit = 0; visit < 5; ++visit) {
    for (const BlockNumber block : hot) file.pin(block).value();
  }
  const PageList list = pool.resident_pages();
  EXPECT_EQ(list.paths, std::vector{path});
  EXPECT_EQ(list.pages.size(), 800);
  pool.close().value();

  open_pool(300);
  file = open_file(path);
  EXPECT_EQ(start_warm_up(pool, list).get(), 300);
  for (const BlockNumber block : hot) EXPECT_TRUE(is_page(file.pin(block), block));
  EXPECT_EQ(pool.stats().cache.misses, 0);
  EXPECT_TRUE(can_pin_every_frame());
}

class WarmingUp : public Rig {};

TEST_F(WarmingUp, MergesItsReadsAndPassesOverWhatIsNotThere) {
  open(4000, 2048);
  PageList list = list_of(path, ascending(0, 2100));
  list.paths.push_back(dir / "not open");
  list.pages.push_back({.file = 1});
  file.pin(7).value();
  EXPECT_EQ(start_warm_up(pool, list).get(), 2047);
  EXPECT_LT(file.stats().io.reads, 100);

  list.pages.push_back({.file = 2});
  EXPECT_THAT(message_of(pool.warm_up(list)), HasSubstr("the list has 2 paths"));
}

TEST_F(WarmingUp, TakesOnlyTheFramesThatAreFree) {
  open(64, 200);
  for (const BlockNumber block : ascending(0, 60)) file.pin(block).value();
  EXPECT_EQ(start_warm_up(pool, list_of(path, ascending(50, 200))).get(), 4);
  EXPECT_EQ(start_warm_up(pool, list_of(path, ascending(50, 200))).get(), 0);
  EXPECT_EQ(pool.stats().cache.evictions, 0);
}

TEST_F(WarmingUp, ItsCallbackMayCloseThePool) {
  open(64, 200);
  const auto closed = std::make_shared<std::promise<bool>>();
  const auto close = [this, closed](std::uint64_t /*pages*/) {
    closed->set_value(pool.close().has_value());
  };
  pool.warm_up(list_of(path, {1}), close).value();
  EXPECT_TRUE(closed->get_future().get());
}

TEST_P(EveryMethod, AWarmUpKeepsNoPoolFromClosing) {
  open(4000, 4000);
  std::future<std::uint64_t> end = start_warm_up(pool, list_of(path, ascending(0, 4000, 3)));
  file.pin(3999).value();
  EXPECT_TRUE(pool.close());
  EXPECT_EQ(end.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  EXPECT_TRUE(pool.resident_pages().pages.empty());
  EXPECT_EQ(code_of(pool.warm_up({})), Errc::closed);
}

}  // namespace
}  // namespace pageio::test
