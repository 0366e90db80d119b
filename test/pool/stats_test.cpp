#include "support/writing.hpp"

namespace pageio::test {
namespace {

using Counting = Writing;

TEST_F(Counting, FilesCountApartAndThePoolCountsAllEvenAfterTheyClose) {
  make_pages(dir / "other", 100, page_size, usual_checksum);
  File other = open_file(dir / "other");
  add_to_counter(file.write(0).value());
  file.flush().value();
  for (const BlockNumber block : ascending(0, 20)) {
    for (int visit = 0; visit < 3; ++visit) other.read(block).value();
  }

  const FileStats written = file.stats();
  EXPECT_EQ(written.io.writes, 1);
  EXPECT_EQ(written.io.bytes_written, page_size);
  EXPECT_EQ(written.io.write_latency.count(), 1);
  EXPECT_EQ(written.io.syncs, 2);
  EXPECT_EQ(written.io.reads + written.cache.misses, 0);
  const FileStats read = other.stats();
  EXPECT_EQ(read.cache.hits, 40);
  EXPECT_EQ(read.cache.misses, 20);
  EXPECT_EQ(read.cache.read_stalls, 20);
  EXPECT_GT(read.cache.stall_time.count(), 0);
  EXPECT_EQ(read.io.bytes_read, 20 * page_size);
  EXPECT_EQ(read.io.read_latency.count(), 20);

  other.close().value();
  const PoolStats all = pool.stats();
  EXPECT_EQ(all.cache.hits, 41);
  EXPECT_EQ(all.cache.evictions, 21 - 16);
  EXPECT_EQ(all.cache.evictions, read.cache.evictions + written.cache.evictions);
  EXPECT_EQ(all.io.reads, 20);
}

TEST_F(Counting, HitsAreExactAcrossThreads) {
  file.pin(0).value();
  on_threads(40, [&](std::size_t) {
    for (int i = 0; i < 500; ++i) file.read(0).value();
  });
  EXPECT_EQ(file.stats().cache.hits, 1 + (40 * 500));
}

TEST_F(Counting, LookAheadIsUsedOrWasted) {
  pool = {};
  open(1024, 400);
  ReadStream stream = file.stream(BlockRange::between(0, 400)).value();
  for (int i = 0; i < 100; ++i) next_of(stream).value();
  file.drop_clean_pages().value();
  const FileStats stats = file.stats();
  EXPECT_EQ(stats.cache.misses, 100);
  EXPECT_EQ(stats.cache.look_ahead_used, 100);
  EXPECT_GT(stats.cache.look_ahead_wasted, 0);
  EXPECT_EQ(stats.cache.look_ahead_wasted, (stats.io.bytes_read / page_size) - 100);
}

TEST_F(Counting, RetriesAndFailures) {
  add_to_counter(file.write(0).value());
  tap.on_completion = [errors = std::vector{ENOSPC, EINTR}](const IoRequest& request,
                                                            IoCompletion& completion) mutable {
    if (errors.empty()) return;
    completion = {.id = request.id, .error = errors.back()};
    errors.pop_back();
  };
  EXPECT_FALSE(file.flush());
  EXPECT_EQ(file.stats().io.retries, 1);
  EXPECT_EQ(file.stats().io.failures, 1);
}

TEST_F(Counting, RequestsInFlightAreListedOldestFirst) {
  file_options.repair_torn_pages = false;
  start(16, 40);
  const File other = open_file(dir / "other");
  add_to_counter(other.write(other.extend(1).value()).value());
  for (const BlockNumber block : {3U, 4U}) add_to_counter(file.write(block).value());
  std::vector<RequestInFlight> of_pool;
  std::vector<RequestInFlight> of_other;
  tap.before_wait = [&](const IoRequest&) {
    if (!of_pool.empty()) return;
    of_pool = pool.requests_in_flight();
    of_other = other.requests_in_flight();
  };
  pool.checkpoint().value();
  ASSERT_EQ(of_pool.size(), 2);
  EXPECT_EQ(of_pool[0].operation, IoOperation::write);
  EXPECT_EQ(of_pool[0].path, path);
  EXPECT_EQ(of_pool[0].offset, 3 * page_size);
  EXPECT_EQ(of_pool[0].bytes, 2 * page_size);
  EXPECT_GT(of_pool[0].age.count(), 0);
  ASSERT_EQ(of_other.size(), 1);
  EXPECT_EQ(of_other[0].path, other.path());
  EXPECT_TRUE(pool.requests_in_flight().empty());
}

}  // namespace
}  // namespace pageio::test
