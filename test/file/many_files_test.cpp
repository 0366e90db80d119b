// What a file costs while it is not in use.
#include <malloc.h>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

class ManyFiles : public Writing {
 protected:
  void open_many(std::size_t count) {
    files.reserve(count);
    for (std::size_t i = 0; i < count; ++i) files.push_back(open_file(folder / std::to_string(i)));
  }

  const TempDir folder{in_memory};
  std::vector<File> files;
};

TEST_F(ManyFiles, EachTakesUnderAKibibyteOnceItsPagesHaveGone) {
  file_options.repair_torn_pages = false;
  if (sanitized) GTEST_SKIP() << "the sanitizer has its own heap";
  constexpr std::size_t count = 500;
  tap.keeps_requests = false;
  start(32768, 0);  // It has the most partitions that a pool can.
  const std::size_t before = ::mallinfo2().uordblks;
  open_many(count);
  for (const File& each : files) add_to_counter(each.write(each.extend(1).value()).value());
  pool.checkpoint().value();
  for (const File& each : files) each.drop_clean_pages().value();
  EXPECT_LT((::mallinfo2().uordblks - before) / count, 1024);
}

TEST_F(ManyFiles, ACheckpointSyncsOnlyThoseThatChanged) {
  open_many(20);
  for (const File& each : files) each.extend(2).value();
  pool.checkpoint().value();
  const auto syncs_of_a_checkpoint = [&] {
    const std::uint64_t before = pool.stats().io.syncs;
    pool.checkpoint().value();
    return pool.stats().io.syncs - before;
  };
  EXPECT_EQ(syncs_of_a_checkpoint(), 0);
  add_to_counter(files[3].write(0).value());
  files[5].extend(1).value();
  files[7].truncate(1).value();
  add_to_counter(files[9].write(0).value());
  for (const BlockNumber block : ascending(0, 40)) file.pin(block).value();
  EXPECT_EQ(syncs_of_a_checkpoint(), 5);  // One is of the copies.
  EXPECT_EQ(syncs_of_a_checkpoint(), 0);
}

TEST_F(ManyFiles, ThePoolsStatisticsAreTheSumOfTheirsClosedOnesIncluded) {
  open_many(20);
  on_threads(4, [&](std::size_t thread) {
    for (std::size_t i = thread; i < files.size(); i += 4) {
      files[i].extend(1).value();
      for (std::size_t visit = 0; visit < 10 + i; ++visit) files[i].read_optimistic(0).value();
      if (i % 2 == 0) files[i].close().value();
    }
  });
  std::uint64_t hits = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    EXPECT_EQ(files[i].stats().cache.hits, 10 + i);
    hits += 10 + i;
  }
  files.clear();
  EXPECT_EQ(pool.stats().cache.hits, hits);
  EXPECT_EQ(open_file(folder / "0").stats().cache.hits, 0);
}

TEST_F(ManyFiles, AFilesHistogramHasEveryRequestFromTheFirstOn) {
  file_options.repair_torn_pages = false;
  start(16, 40);
  for (std::uint64_t writes = 1; writes <= 5; ++writes) {
    add_to_counter(file.write(0).value());
    file.flush().value();
    EXPECT_EQ(file.stats().io.write_latency.count(), writes);
    EXPECT_EQ(file.stats().io.write_latency.total(), pool.stats().io.write_latency.total());
  }
}

}  // namespace
}  // namespace pageio::test
