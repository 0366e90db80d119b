// Which reads a stream issues. Under `sync` a consumer always waits, so these are exact.
#include <algorithm>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

class LookAhead : public Rig {
 protected:
  static constexpr StreamOptions sixteen{.combine_limit_bytes = 16 * page_size, .max_gap_bytes = 0};

  LookAhead() {
    io = tap.on(io);
    open(4096, 2048);
  }

  [[nodiscard]] std::uint64_t pages_requested() const {
    std::uint64_t pages = 0;
    for (const IoRequest& request : tap.requests()) pages += request.bytes / page_size;
    return pages;
  }

  void expect_merged(const Blocks& blocks, std::size_t most_requests) {
    EXPECT_TRUE(scans(blocks, sixteen));
    EXPECT_EQ(pages_requested(), 2048);
    EXPECT_LE(tap.requests().size(), most_requests);
    for (const IoRequest& request : tap.requests()) EXPECT_LE(request.bytes, 16 * page_size);
  }
};

TEST_F(LookAhead, MergesAscendingBlocks) { expect_merged(ascending(0, 2048), (2048 / 16) + 6); }

TEST_F(LookAhead, MergesDescendingBlocks) {
  Blocks blocks = ascending(0, 2048);
  std::ranges::reverse(blocks);
  expect_merged(blocks, (2048 / 16) + 6);
}

TEST_F(LookAhead, MergesRepeatedAndInterleavedBlocks) {
  Blocks blocks;
  for (const BlockNumber n : ascending(0, 1024)) blocks.insert(blocks.end(), {n, 1024 + n, n});
  expect_merged(blocks, 2048 / 10);
}

TEST_F(LookAhead, FramesFreedByACloseOrATruncationStillGiveOneSegmentForEachRead) {
  std::size_t segments = 0;
  tap.on_submit = [&](const IoRequest& request) { segments += request.segments.size(); };
  const auto segments_to_read = [&](const File& whole) {
    segments = 0;
    ReadStream stream = whole
                            .stream(BlockRange::between(0, whole.block_count()),
                                    {.combine_limit_bytes = 16 * page_size, .all_needed = true})
                            .value();
    EXPECT_TRUE(gives(stream, ascending(0, whole.block_count())));
    return segments;
  };
  EXPECT_EQ(segments_to_read(file), 2048 / 16);

  file.close().value();
  std::filesystem::copy_file(path, dir / "copy.dat");
  file_options.mode = OpenMode::read_write;
  File copy = open_file(dir / "copy.dat");
  EXPECT_EQ(segments_to_read(copy), 2048 / 16);

  copy.truncate(1024).value();
  EXPECT_EQ(segments_to_read(open_file(path)), 2048 / 16);
}

TEST_F(LookAhead, RandomBlocksReachTheDepthAndNeverPassIt) {
  EXPECT_TRUE(scans(shuffled(ascending(0, 2048, 2), 1), {.io_concurrency = 40}));
  EXPECT_EQ(tap.most_in_flight(), 40);
}

TEST_F(LookAhead, ConcurrencyZeroReadsOnePageAtATime) {
  EXPECT_TRUE(scans(ascending(0, 100), {.io_concurrency = 0}));
  EXPECT_EQ(tap.requests().size(), 100);
  EXPECT_EQ(tap.most_in_flight(), 1);
  EXPECT_TRUE(std::ranges::all_of(tap.requests(), &IoRequest::awaited));
}

TEST_F(LookAhead, AStreamAbandonedAfterTenPagesReadsAtMost32) {
  tap.reaches_device = true;
  std::uint64_t before = 0;
  for (const Blocks& blocks :
       {ascending(0, 500), ascending(500, 1000, 2), shuffled(ascending(1000, 2000), 1)}) {
    ReadStream stream = file.stream(blocks).value();
    for (int i = 0; i < 10; ++i) next_of(stream).value();
    EXPECT_LE(pages_requested() - before, 32);
    before = pages_requested();
  }
}

TEST_F(LookAhead, NeitherResetNorDestructionWaits) {
  ReadStream stream = file.stream(ascending(0, 2048, 2)).value();
  for (const bool destroy : {false, true}) {
    for (int i = 0; i < (destroy ? 400 : 100); ++i) next_of(stream).value();
    const std::size_t in_flight = tap.in_flight();
    ASSERT_GT(in_flight, 0);
    destroy ? void(stream = {}) : stream.reset();
    EXPECT_EQ(tap.in_flight(), in_flight);
  }
}

TEST_F(LookAhead, PausedStreamsLoseTheirShareAndGetItBackWhenTheyGoOn) {
  constexpr BlockNumber length = 2000;
  path = dir / "long";
  pool = {};
  open(512, 8000);
  const auto reads_for = [&](ReadStream& stream) {
    const std::size_t before = tap.requests().size();
    for (BlockNumber i = 0; i < length; ++i) next_of(stream).value();
    return tap.requests().size() - before;
  };
  const auto stream_from = [&](BlockNumber first) {
    return file.stream(BlockRange::between(first, 8000)).value();
  };
  ReadStream stream = stream_from(6000);
  const std::size_t alone = reads_for(stream);

  std::vector<ReadStream> paused;
  for (BlockNumber first = 0; first < 4000; first += 250) {
    paused.push_back(stream_from(first));
    for (int i = 0; i < 200; ++i) next_of(paused.back()).value();
  }
  stream = stream_from(6000);
  EXPECT_LE(reads_for(stream), 2 * alone);
  EXPECT_LE(reads_for(paused[0]), 2 * alone);
  EXPECT_TRUE(gives(paused[15], ascending(3950, 8000)));
}

TEST_P(EveryMethod, Invariant7_IdleStreamsDoNotKeepTheFramesOfAFreshPool) {
  open(512, 4000);
  std::vector<ReadStream> idle;
  for (BlockNumber first = 1000; first < 4000; first += 150) {
    idle.push_back(file.stream(BlockRange::between(first, 4000), {.all_needed = true}).value());
    next_of(idle.back()).value();
  }
  for (const RequestInFlight& read : file.requests_in_flight())
    file.pin(read.offset / page_size).value();
  std::uint64_t misses = 0;
  for (int round = 0; round < 40; ++round) {
    const std::uint64_t before = file.stats().cache.misses;
    for (BlockNumber block = 0; block < 128; ++block) file.pin(block).value();
    misses = file.stats().cache.misses - before;
  }
  EXPECT_EQ(misses, 0);
}

// As threads do that wait for a CPU, and as the inputs of a merge do.
TEST_F(LookAhead, StreamsThatTakeTurnsAtUnequalSpeedsWasteLittle) {
  constexpr BlockNumber pages = 16384;
  path = dir / "long";
  for (const BlockNumber count : {2U, 8U, 64U}) {
    pool = {};
    open(1024, pages);
    std::vector<ReadStream> streams;
    for (BlockNumber first = 0; first < pages; first += pages / count)
      streams.push_back(
          file.stream(BlockRange::between(first, first + (pages / count)), sixteen).value());
    for (BlockNumber left = pages, turn = 0; left > 0; ++turn) {
      const BlockNumber index = turn % count;
      for (int step = 0; step < 1 << (index % 7) && streams[index].next(); ++step) --left;
    }
    EXPECT_LE(file.stats().cache.look_ahead_wasted, pages / 7) << count;
    EXPECT_LE(file.stats().io.reads, pages / 4) << count;
  }
}

TEST_F(Rig, ReadsThatAreAbandonedBeforeTheyBeginAreNotCarriedOut) {
  open(512, 2000);
  ReadStream stream = file.stream(shuffled(ascending(0, 2000), 1)).value();
  for (int i = 0; i < 100; ++i) next_of(stream).value();
  ASSERT_GT(pool.requests_in_flight().size(), 20);
  const IoStats before = pool.stats().io;
  stream.reset();
  EXPECT_THAT(pool.requests_in_flight(), testing::IsEmpty());
  file.drop_clean_pages().value();
  EXPECT_EQ(pool.stats().io.bytes_read, before.bytes_read);
  EXPECT_EQ(pool.stats().io.failures, 0);
  EXPECT_TRUE(gives(stream, shuffled(ascending(0, 2000), 1)));

  stream = file.stream(shuffled(ascending(0, 2000), 2)).value();
  for (int i = 0; i < 100; ++i) next_of(stream).value();
  ASSERT_GT(pool.requests_in_flight().size(), 20);
  const std::uint64_t reads = pool.stats().io.reads;
  file.discard().value();
  EXPECT_EQ(pool.stats().io.reads, reads);
}

TEST_F(LookAhead, ResetKeepsWhatWasLearned) {
  BlockNumber next = 0;
  BlockNumber end = 0;
  ReadStream stream = file.stream([&]() -> NextBlock {
                            if (next == end) return std::nullopt;
                            return (next += 2) - 2;
                          })
                          .value();
  for (end = 24; end < 100; end += 24, stream.reset()) {
    const std::size_t before = tap.requests().size();
    next_of(stream).value();
    EXPECT_EQ(tap.requests().size() - before == 12, end > 24);
    while (stream.next()) {
    }
  }
}

TEST_F(LookAhead, DecaysAfterALongRunOfHits) {
  BlockNumber asked = 0;
  ReadStream stream = file.stream([&] { return std::optional(asked++ % 200); }).value();
  BlockNumber taken = 0;
  for (; taken < 150; ++taken) next_of(stream).value();
  EXPECT_GT(asked - taken, 50);
  for (; taken < 10'000; ++taken) next_of(stream).value();
  EXPECT_EQ(asked, taken);
  EXPECT_EQ(stream.stats().misses, 200);
  EXPECT_EQ(stream.stats().hits, taken - 200);
}

TEST_F(LookAhead, ReadsThroughSmallGapsOnlyWhereReadsReachTheDevice) {
  flip_bit(path, 601 * page_size);  // In a gap, where it harms nobody.
  const StreamOptions options{.combine_limit_bytes = 16 * page_size,
                              .max_gap_bytes = 2 * page_size};
  EXPECT_TRUE(scans(ascending(0, 300, 3), options));
  EXPECT_EQ(pages_requested(), 100);

  tap.reaches_device = true;
  EXPECT_TRUE(scans(ascending(1600, 2000, 4), options));
  EXPECT_EQ(pages_requested(), 200);
  EXPECT_TRUE(scans(ascending(300, 1500, 3), options));
  EXPECT_LT(tap.requests().size(), 200 + 140);

  const std::size_t requests = tap.requests().size();
  EXPECT_TRUE(is_page(file.pin(901), 901));
  EXPECT_EQ(tap.requests().size(), requests + 1);  // Gaps take no frames.
}

class LongRuns : public Rig {
 protected:
  static constexpr BlockNumber mebibyte = (1 << 20) / page_size;

  LongRuns() {
    io = tap.on(io);
    open(4096, 36 * mebibyte);
  }

  // The first read of each stretch that has the hint, and the first after it that has not.
  [[nodiscard]] Blocks changes_of_the_hint() const {
    Blocks blocks;
    for (const IoRequest& request : tap.requests()) {
      if (request.sequential != (blocks.size() % 2 == 1))
        blocks.push_back(request.offset / page_size);
    }
    return blocks;
  }

  static constexpr StreamOptions page_by_page{.combine_limit_bytes = page_size};
};

TEST_F(LongRuns, AListBecomesSequentialAfter32MiBAndStopsAtAJump) {
  Blocks blocks = ascending(0, 33 * mebibyte);
  std::ranges::copy(ascending(34 * mebibyte, 36 * mebibyte), std::back_inserter(blocks));
  EXPECT_TRUE(scans(blocks, page_by_page));
  EXPECT_EQ(changes_of_the_hint(), (Blocks{32 * mebibyte, 34 * mebibyte}));
}

TEST_F(LongRuns, ALongRangeIsSequentialFromAMebibyteAfterEachHole) {
  const Pin hole = file.pin(8 * mebibyte).value();
  ReadStream stream = file.stream(BlockRange::between(0, 32 * mebibyte), page_by_page).value();
  EXPECT_TRUE(gives(stream, ascending(0, 32 * mebibyte)));
  EXPECT_EQ(changes_of_the_hint(), (Blocks{mebibyte, (8 * mebibyte) + 1, (9 * mebibyte) + 1}));
}

TEST_F(LongRuns, AShortRangeIsNeverSequential) {
  ReadStream stream = file.stream(BlockRange::between(0, 31 * mebibyte)).value();
  EXPECT_TRUE(gives(stream, ascending(0, 31 * mebibyte)));
  EXPECT_EQ(changes_of_the_hint(), Blocks());
}

}  // namespace
}  // namespace pageio::test
