// What every method must do, buffered and direct. Pages are compared with what pread gives.
#include <algorithm>
#include <random>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, ReadsEveryPageSizeWithEveryChecksum) {
  const std::array checksums{Checksum::none(), Checksum::crc32c(1020, 77), Checksum::postgres()};
  std::size_t turn = 0;
  for (page_bytes = min_page_bytes; page_bytes <= max_page_bytes; page_bytes *= 2) {
    file_options.checksum = checksums[turn++ % checksums.size()];
    file_options.first_block = turn * 1000;
    make_pages(path, 50, page_bytes, file_options.checksum, file_options.first_block);
    open_pool(32);
    Result<File> opened = pool.open_file(path, file_options);
    if (code_of(opened) == Errc::direct_io_unsupported && page_bytes < page_size) continue;
    file = std::move(opened).value();
    EXPECT_EQ(pool.effective().method, io.method_factory ? Method::custom : io.method);
    EXPECT_TRUE(is_page(file.read(49).value(), 49));
    EXPECT_TRUE(scans(ascending(0, 50))) << page_bytes;
  }
}

TEST_P(EveryMethod, ScansInAnyOrderColdAndCached) {
  open(200, 700);
  Blocks descending = ascending(0, 700);
  std::ranges::reverse(descending);
  Blocks runs;
  for (const BlockNumber block : ascending(0, 300)) runs.insert(runs.end(), 1 + (block % 4), block);
  Blocks sparse = random_blocks(250, 700, 3);
  std::ranges::sort(sparse);

  for (const Blocks& blocks :
       {ascending(0, 700), descending, runs, sparse, random_blocks(900, 700, 1), Blocks{}}) {
    evict_from_page_cache(path);
    EXPECT_TRUE(scans(blocks));
    EXPECT_TRUE(scans(blocks));
  }
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_P(EveryMethod, ScansWithAnyOptions) {
  open(1024, 1200);
  std::mt19937_64 random(1);
  const auto one_of = [&](std::initializer_list<std::uint32_t> values) {
    return values.begin()[random() % values.size()];
  };
  for (int round = 0; round < 24; ++round) {
    Blocks blocks = random_blocks(400, one_of({50, 500, 1200}), random());
    if (round % 2 == 0) std::ranges::sort(blocks);
    if (round % 3 == 0) file.drop_clean_pages().value();
    if (round % 6 == 0) evict_from_page_cache(path);
    ASSERT_TRUE(scans(blocks, {.io_concurrency = one_of({0, 1, 2, 16, 8192}),
                               .combine_limit_bytes = one_of({0, 3 * page_size, 1 << 30}),
                               .max_gap_bytes = one_of({0, page_size, 1 << 30})}))
        << "round " << round;
  }
}

TEST_P(EveryMethod, ManyThreadsShareASmallPool) {
  open(16, 120);
  on_threads(8, [&](std::size_t seed) {
    for (const BlockNumber block : random_blocks(150, 120, seed)) {
      ASSERT_TRUE(is_page(file.pin(block), block));
    }
    EXPECT_TRUE(scans(seed % 2 == 0 ? ascending(0, 120) : random_blocks(200, 120, seed)));
  });
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_P(EveryMethod, KeepsTheSameBlockOfManyFilesApart) {
  open_pool(32);
  std::vector<File> files;
  for (int i = 0; i < 20; ++i) {
    make_pages(dir / std::to_string(i), 4, page_size, usual_checksum);
    files.push_back(open_file(dir / std::to_string(i)));
  }
  for (const BlockNumber n : random_blocks(400, 80, 1)) {
    File& chosen = files[n / 4];
    ASSERT_TRUE(is_page(chosen.pin(n % 4), n % 4, chosen.path()));
    if (n % 7 != 0) continue;
    chosen.close().value();
    chosen = open_file(dir / std::to_string(n / 4));
  }
}

TEST_P(EveryMethod, AFileThatShrinksGivesItsRemainingPagesAndThenSaysSo) {
  open(256, 100);
  std::filesystem::resize_file(path, (37 * page_size) + 700);
  ReadStream stream = file.stream(BlockRange::between(0, 100)).value();
  for (const BlockNumber block : ascending(0, 37)) ASSERT_TRUE(is_page(next_of(stream), block));
  for (const BlockNumber block : ascending(37, 100)) {
    const Result<Pin> pin = next_of(stream);
    ASSERT_EQ(code_of(pin), Errc::file_shrank) << message_of(pin);
    EXPECT_THAT(message_of(pin),
                HasSubstr("block " + std::to_string(block) + ": cannot read: the file shrank"));
  }
}

TEST_P(EveryMethod, AnIncompleteLastPageIsNoBlock) {
  make_pages(path, 5, page_size, usual_checksum);
  std::filesystem::resize_file(path, (4 * page_size) + 100);
  open_pool(16);
  file_options.mode = OpenMode::read_write;
  file = open_file(path);
  EXPECT_EQ(file.block_count(), 4);
  EXPECT_EQ(file.size_bytes(), (4 * page_size) + 100);
  EXPECT_TRUE(scans(ascending(0, 4)));
  EXPECT_THAT(message_of(file.pin(4)), HasSubstr("block 4: the page is incomplete"));
  EXPECT_EQ(code_of(file.extend(1)), Errc::partial_page);
  file.close().value();
  EXPECT_EQ(std::filesystem::file_size(path), (4 * page_size) + 100);
}

TEST_P(EveryMethod, ABlockPastTheEndFailsInItsTurn) {
  open(64, 10);
  ReadStream stream = file.stream(Blocks{8, 10, 9, ~0ULL, 0}).value();
  EXPECT_TRUE(is_page(next_of(stream), 8));
  EXPECT_THAT(message_of(next_of(stream)),
              HasSubstr("block 10: past the end of the file, which has 10"));
  EXPECT_TRUE(is_page(next_of(stream), 9));
  EXPECT_EQ(code_of(next_of(stream)), Errc::out_of_range);
  EXPECT_TRUE(gives(stream, {0}));
}

}  // namespace
}  // namespace pageio::test
