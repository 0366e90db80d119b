#include "support/unvalidated.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Optimistic : public Writing {
 protected:
  // By then replacement knows that the page is hot, and the read takes no pin.
  OptimisticRead hot(BlockNumber block) {
    for (int visit = 0; visit < 4; ++visit) file.read_optimistic(block).value();
    return file.read_optimistic(block).value();
  }

  static void expect_stale_and_readable(const OptimisticRead& page) {
    Bytes copy(page_size);
    copy_unvalidated(page.bytes(), copy);
    EXPECT_FALSE(page.validate());
    EXPECT_EQ(code_of(page.try_read()), Errc::page_changed);
    EXPECT_EQ(code_of(page.try_write()), Errc::page_changed);
  }
};

TEST_F(Optimistic, AMissReadsThePageAndEachLaterVisitCountsAsAHit) {
  add_to_counter(file.write(3).value(), 7);
  file.flush().value();
  file.drop_clean_pages().value();
  const CacheStats before = pool.stats().cache;
  const OptimisticRead page = hot(3);
  EXPECT_EQ(page.block(), 3);
  EXPECT_EQ(counter_in(page.bytes()), 7);
  EXPECT_TRUE(page.validate());
  on_threads(2, [&](std::size_t /*thread*/) { hot(3); });
  EXPECT_EQ(pool.stats().cache.misses - before.misses, 1);
  EXPECT_EQ(pool.stats().cache.hits - before.hits, 14);
  EXPECT_TRUE(file.close());  // It holds nothing.
}

TEST_F(Optimistic, FailsAsAPinDoes) {
  add_to_counter(file.write(2).value());
  file.flush().value();
  file.drop_clean_pages().value();
  flip_bit(path, (2 * page_size) + 3000);
  EXPECT_EQ(code_of(file.read_optimistic(2)), Errc::corrupt_page);
  EXPECT_EQ(code_of(file.read_optimistic(40)), Errc::out_of_range);
  hot(1);
  file.close().value();
  EXPECT_EQ(code_of(file.read_optimistic(1)), Errc::closed);
  EXPECT_EQ(code_of(File().read_optimistic(1)), Errc::closed);

  file_options.mode = OpenMode::read_only;
  file = open_file(path);
  EXPECT_EQ(code_of(hot(1).try_write()), Errc::read_only);
}

TEST_F(Optimistic, ReadersAndCheckpointsLeaveItValid) {
  add_to_counter(file.write(0).value());
  const OptimisticRead page = hot(0);
  const ReadGuard reader = file.read(0).value();
  pool.checkpoint().value();
  EXPECT_TRUE(page.validate());
  EXPECT_EQ(counter_in(page.try_read().value()), 1);
  EXPECT_EQ(code_of(page.try_write()), Errc::latched);
}

TEST_F(Optimistic, NeitherAReadFromBeforeAWriteNorOneFromDuringItValidates) {
  const OptimisticRead before = hot(0);
  WriteGuard writer = before.try_write().value();
  const OptimisticRead during = file.read_optimistic(0).value();
  for (const bool is_latched : {true, false}) {
    if (!is_latched) add_to_counter(std::exchange(writer, {}));
    expect_stale_and_readable(before);
    expect_stale_and_readable(during);
  }
  EXPECT_TRUE(hot(0).validate());
}

TEST_F(Optimistic, APageThatLeftAndCameBackDoesNotValidate) {
  const OptimisticRead page = hot(0);
  file.drop_clean_pages().value();
  expect_stale_and_readable(page);
  ASSERT_EQ(hot(0).bytes().data(), page.bytes().data());
  expect_stale_and_readable(page);
}

TEST_F(Optimistic, ItsAddressesOutliveThePageTheFileAndThePool) {
  const auto evict_all = [&] {
    std::vector<Pin> pins;
    for (const BlockNumber block : ascending(0, 16)) pins.push_back(file.pin(block).value());
  };
  const std::vector<std::function<void()>> endings{evict_all,
                                                   [&] { file.truncate(10).value(); },
                                                   [&] { file.close().value(); },
                                                   [&] { file.discard().value(); },
                                                   [&] { pool.close().value(); },
                                                   [&] { pool = {}; }};
  for (const auto& ending : endings) {
    start(16, 40);
    const OptimisticRead page = hot(39);
    ending();
    expect_stale_and_readable(page);
  }
}

TEST_F(Optimistic, ReplacementLearnsThatThePageIsHot) {
  start(64, 2000);
  const OptimisticRead first = hot(0);
  for (const BlockNumber block : ascending(1, 2000)) {
    file.pin(block).value();
    if (block % 4 == 0) file.read_optimistic(0).value();
  }
  EXPECT_TRUE(first.validate());
}

TEST_F(Optimistic, ThreadsThatLatchOnlyAnUnchangedPageLoseNoIncrement) {
  constexpr std::uint64_t increments = sanitized ? 500 : 5000;
  on_threads(4, [&](std::size_t /*thread*/) {
    Bytes copy(page_size);
    for (std::uint64_t done = 0; done < increments;) {
      const OptimisticRead page = file.read_optimistic(0).value();
      copy_unvalidated(page.bytes(), copy);
      Result<WriteGuard> latched = page.try_write();
      if (!latched) continue;
      ASSERT_EQ(counter_in(latched->bytes()), counter_in(copy));
      add_to_counter(*std::move(latched));
      ++done;
    }
  });
  EXPECT_EQ(counter_in(file.read(0).value()), 4 * increments);
}

TEST_F(Optimistic, AnEmptyOneNeverValidates) {
  OptimisticRead page;
  EXPECT_FALSE(page);
  EXPECT_TRUE(page.bytes().empty());
  EXPECT_FALSE(page.validate());
  EXPECT_EQ(code_of(page.write()), Errc::page_changed);
  page = hot(0);
  EXPECT_TRUE(page);
}

TEST_F(Optimistic, AnUpgradeGetsItsTurnAmongReadersWhoNeverAllLeave) {
  std::atomic<bool> is_done{false};
  on_threads(3, [&](std::size_t thread) {
    while (thread > 0 && !is_done) counter_in(file.read(0).value());
    for (int i = 0; thread == 0 && i < 200; ++i) add_to_counter(hot(0).write().value());
    is_done = true;
  });
  EXPECT_EQ(counter_in(hot(0).read().value()), 200);
}

TEST_F(Optimistic, AnUpgradeThatWaitsFailsIfAWriterWentFirst) {
  const OptimisticRead page = hot(0);
  WriteGuard first = page.write().value();
  EXPECT_EQ(code_of(page.write()), Errc::page_changed);
  on_threads(2, [&](std::size_t thread) {
    if (thread == 0) add_to_counter(std::move(first));
    EXPECT_EQ(code_of(page.write()), Errc::page_changed);
  });
}

TEST_F(Optimistic, OneThatWaitsOutAWriterSeesItsChangeAndValidates) {
  WriteGuard writer = file.write(0).value();
  EXPECT_EQ(code_of(file.read_optimistic(0, IfLatched::wait)), Errc::page_held);
  on_threads(2, [&](std::size_t thread) {
    if (thread == 0) add_to_counter(std::move(writer));
    const OptimisticRead page = file.read_optimistic(0, IfLatched::wait).value();
    EXPECT_EQ(counter_in(page.bytes()), 1);
    EXPECT_TRUE(page.validate());
  });
}

TEST_F(Optimistic, ADowngradeStoresTheChangeAndLetsOnlyReadersIn) {
  const OptimisticRead before = hot(0);
  WriteGuard writer = file.write(0).value();
  writer.bytes()[counter_offset] = std::byte{9};
  ReadGuard reader = std::move(writer).downgrade();
  EXPECT_FALSE(before.validate());
  EXPECT_EQ(counter_in(file.read(0).value()), 9);
  EXPECT_EQ(code_of(hot(0).try_write()), Errc::latched);
  file.flush().value();
  EXPECT_EQ(stored_counter(path, 0), 9);

  const OptimisticRead after = std::move(reader).downgrade_to_optimistic();
  const OptimisticRead last = after.write().value().downgrade_to_optimistic();
  EXPECT_FALSE(after.validate());
  EXPECT_TRUE(last.validate());
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_F(Optimistic, ADowngradeOfADroppedPageIsEmpty) {
  WriteGuard writer = file.write(0).value();
  file = {};
  EXPECT_FALSE(std::move(writer).downgrade_to_optimistic());
}

TEST_F(Optimistic, InAForkedChildItFails) {
  const OptimisticRead page = hot(0);
  in_own_process([&] {
    EXPECT_EQ(code_of(file.read_optimistic(0)), Errc::wrong_process);
    EXPECT_EQ(code_of(page.try_read()), Errc::wrong_process);
  });
}

}  // namespace
}  // namespace pageio::test
