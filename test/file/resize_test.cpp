#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <thread>

#include "support/writing.hpp"

namespace pageio::test {
namespace {

using Resizing = Writing;

TEST_F(Resizing, GrowToOnlyGrows) {
  for (const std::uint64_t pages : {50U, 50U, 0U}) file.grow_to(pages).value();
  EXPECT_EQ(file.block_count(), 50);
  EXPECT_EQ(std::filesystem::file_size(path), 50 * page_size);
  EXPECT_EQ(tap.requests(IoOperation::resize).size(), 2);
}

TEST_F(Resizing, TruncatedPagesAreGoneAndComeBackAsZeros) {
  for (const BlockNumber block : ascending(0, 40)) add_to_counter(file.write(block).value());
  ReadStream stream = file.stream(BlockRange::between(9, 14)).value();
  next_of(stream).value();
  file.truncate(10).value();
  EXPECT_EQ(std::filesystem::file_size(path), 10 * page_size);
  EXPECT_EQ(code_of(next_of(stream)), Errc::out_of_range);
  EXPECT_EQ(code_of(file.truncate(11)), Errc::out_of_range);

  file.grow_to(40).value();
  EXPECT_EQ(counter_in(next_of(stream).value().read()), 0);
  EXPECT_EQ(counter_in(file.read(39).value()), 0);
  file.close().value();
  for (const BlockNumber block : ascending(0, 40)) {
    EXPECT_EQ(stored_counter(path, block), block < 10 ? 1 : 0);
  }
}

TEST_F(Resizing, APinnedPageStopsATruncationAndNothingIsLost) {
  add_to_counter(file.write(35).value());
  const Pin pin = file.pin(20).value();
  const Result<void> refused = file.truncate(20);
  EXPECT_EQ(code_of(refused), Errc::busy);
  EXPECT_THAT(message_of(refused), HasSubstr("block 20: cannot truncate: a page is pinned"));
  EXPECT_EQ(counter_in(file.read(35).value()), 1);
  EXPECT_TRUE(file.truncate(21));
}

TEST_F(Resizing, TruncationRemovesAnIncompletePage) {
  file.close().value();
  std::filesystem::resize_file(path, (3 * page_size) + 100);
  file = open_file(path);
  EXPECT_TRUE(file.grow_to(3));
  EXPECT_EQ(code_of(file.grow_to(4)), Errc::partial_page);
  EXPECT_THAT(message_of(file.pin(3)),
              testing::EndsWith(
                  "block 3: the page is incomplete: the file ends within it, after 3 whole pages"));
  file.truncate(file.block_count()).value();
  EXPECT_EQ(file.size_bytes(), 3 * page_size);
  EXPECT_EQ(file.extend(1).value(), 3);
}

TEST_F(Resizing, Invariant10_AFailedTruncationIsFinishedBeforeAnythingSucceeds) {
  fail(IoOperation::resize, EIO);
  EXPECT_EQ(code_of(file.truncate(10)), std::errc::io_error);
  EXPECT_EQ(file.block_count(), 10);
  for (const std::error_code code : {code_of(file.extend(1)), code_of(file.flush()),
                                     code_of(pool.checkpoint()), code_of(file.close())}) {
    EXPECT_EQ(code, std::errc::io_error);
  }
  fail(IoOperation::resize, 0);
  const std::size_t before = tap.requests(IoOperation::resize).size();
  file.extend(1).value();
  const std::vector<IoRequest> resizes = tap.requests(IoOperation::resize);
  ASSERT_EQ(resizes.size(), before + 2);
  EXPECT_EQ(resizes[before].offset, 10 * page_size);
}

TEST_F(Resizing, Invariant10_ACheckpointCoversATruncationThatDroppedItsPages) {
  pool.checkpoint().value();
  add_to_counter(file.write(30).value());
  const std::size_t syncs = tap.requests(IoOperation::sync).size();
  std::jthread checkpointer;
  tap.before_wait = [&](const IoRequest& request) {
    if (request.operation != IoOperation::resize) return;
    checkpointer = std::jthread([&] { EXPECT_TRUE(pool.checkpoint()); });
    wait_until_others_sleep();
  };
  file.truncate(10).value();
  checkpointer.join();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), syncs + 1);
}

TEST_F(Resizing, AnOutsideAppendFailsOnlyResizesAndIsNotCutOff) {
  add_to_counter(file.write(39).value());
  pwrite_bytes(path, 40 * page_size, Bytes(10 * page_size, std::byte{'x'}));
  for (const std::error_code code :
       {code_of(file.extend(1)), code_of(file.grow_to(60)), code_of(file.truncate(5))}) {
    EXPECT_EQ(code, Errc::file_grew);
  }
  EXPECT_THAT(message_of(file.extend(1)), HasSubstr("another program has lengthened the file"));
  EXPECT_EQ(file.block_count(), 40);
  file.close().value();
  EXPECT_EQ(stored_counter(path, 39), 1);
  EXPECT_EQ(file_size(path), 50 * page_size);
}

TEST_F(Resizing, Invariant10_AnOutsideTruncationFailsResizesAndSyncsForGood) {
  pool.checkpoint().value();
  resize_file(path, (40 * page_size) - 1);
  EXPECT_THAT(message_of(file.flush()), HasSubstr("another program has truncated it"));
  resize_file(path, 40 * page_size);
  for (const std::error_code code :
       {code_of(file.extend(1)), code_of(file.truncate(5)), code_of(file.flush()),
        code_of(pool.checkpoint()), code_of(file.close()), code_of(pool.close())}) {
    EXPECT_EQ(code, Errc::file_shrank);
  }
  file.discard().value();
  EXPECT_TRUE(pool.close());
}

TEST_F(Resizing, Invariant10_NeitherGrowthNorAWriteFillsAnOutsideTruncationWithZeros) {
  for (const bool by_growth : {true, false}) {
    start(16, 40);
    add_to_counter(file.write(39).value());
    resize_file(path, 10 * page_size);
    EXPECT_EQ(by_growth ? code_of(file.extend(1)) : code_of(file.flush()), Errc::file_shrank);
    EXPECT_EQ(file_size(path), 10 * page_size);
  }
}

TEST_F(Resizing, OnlyAMethodThatSaysSoMayLeaveItsFileAnotherSize) {
  for (const bool says_so : {false, true}) {
    tap.keeps_pages_elsewhere = says_so;
    start(16, 0);
    tap.on_completion = [&](const IoRequest& request, IoCompletion&) {
      if (request.operation == IoOperation::resize) resize_file(path, request.offset / 2);
    };
    file.extend(40).value();
    EXPECT_EQ(code_of(file.extend(40)), says_so ? std::error_code() : Errc::file_shrank);
    EXPECT_EQ(file.close().has_value(), says_so);
  }
}

TEST_F(Resizing, ADirectLoadReservesSpaceAheadAndGivesTheRestBack) {
  const auto spare_bytes = [&] {
    struct stat status{};
    EXPECT_EQ(::stat(path.c_str(), &status), 0);
    return (status.st_blocks * 512) - status.st_size;
  };
  file_options.direct = true;
  start(16, 1000);
  EXPECT_LT(spare_bytes(), 1 << 16);
  for (const BlockNumber block : ascending(0, 1000)) add_to_counter(file.overwrite(block).value());
  file.extend(1).value();
  EXPECT_GT(spare_bytes(), 1 << 20);
  file.truncate(900).value();
  EXPECT_LT(spare_bytes(), 1 << 16);
  for (int step = 0; step < 3; ++step) {
    file.extend(500).value();
    EXPECT_GE(spare_bytes(), 0);
    EXPECT_EQ(file_size(path), file.block_count() * page_size);
  }
  file.close().value();
  EXPECT_LT(spare_bytes(), 1 << 16);
  EXPECT_EQ(stored_counter(path, 899), 1);
}

TEST_F(Resizing, ExtendIsAtomicAcrossThreads) {
  std::array<std::atomic<int>, 160> owners{};
  on_threads(4, [&](std::size_t) {
    for (int i = 0; i < 10; ++i) {
      const BlockNumber first = file.extend(3).value();
      for (BlockNumber block = first; block < first + 3; ++block) EXPECT_EQ(++owners.at(block), 1);
    }
  });
  EXPECT_EQ(std::filesystem::file_size(path), 160 * page_size);
  EXPECT_EQ(code_of(file.extend(~0ULL)), std::errc::file_too_large);
}

}  // namespace
}  // namespace pageio::test
