// What a stream promises its caller.
#include <algorithm>
#include <map>
#include <memory>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

using Streams = Rig;

TEST_P(EveryMethod, ItemsFromManyFilesComeBackWithTheirTags) {
  open(128, 150);
  make_pages(dir / "other", 150, page_size, usual_checksum);
  const File other = open_file(dir / "other");
  std::vector<StreamItem> items;
  for (const BlockNumber n : ascending(0, 600)) {
    items.push_back({.block = n / 4, .tag = ~n, .file = n % 2 == 0 ? &file : &other});
  }
  std::size_t next = 0;
  std::array streams{pool.stream(items).value(), pool.stream([&]() -> NextBlock {
                                                       if (next == items.size())
                                                         return std::nullopt;
                                                       return items[next++];
                                                     })
                                                     .value()};
  for (ReadStream& stream : streams) {
    for (const StreamItem& item : items) {
      const ReadGuard page = next_of(stream).value().read();
      ASSERT_EQ(page.tag(), item.tag);
      ASSERT_TRUE(is_page(page, item.block, item.file->path()));
    }
    EXPECT_FALSE(stream.next());
  }
}

TEST_P(EveryMethod, AStreamCanBeRestartedOrAbandonedAtEveryPosition) {
  open(32, 200);
  const Blocks blocks = random_blocks(30, 100, 1);
  ReadStream restarted = file.stream(blocks).value();
  for (std::size_t stop = 0; stop <= blocks.size(); ++stop) {
    ReadStream abandoned = file.stream(BlockRange::between(100 + stop, 200)).value();
    for (std::size_t i = 0; i < stop; ++i) {
      ASSERT_TRUE(is_page(next_of(restarted), blocks[i]));
      ASSERT_TRUE(is_page(next_of(abandoned), 100 + stop + i));
    }
    restarted.reset();
  }
  EXPECT_TRUE(gives(restarted, blocks));
  restarted.reset();
  EXPECT_TRUE(gives(restarted, blocks));
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_P(EveryMethod, AnUnorderedStreamGivesEachItemOnce) {
  open(256, 500);
  flip_bit(path, 77 * page_size);
  for (const std::uint32_t depth : {0U, 2U, 256U}) {
    evict_from_page_cache(path);
    std::vector<StreamItem> items;
    for (const BlockNumber block : random_blocks(1500, 510, depth)) {
      items.push_back({.block = block, .tag = items.size(), .file = &file});
    }
    std::map<BlockNumber, int> due;
    for (const StreamItem& item : items) ++due[item.block];

    ReadStream stream = pool.stream(items, {.io_concurrency = depth, .ordered = false}).value();
    while (auto pin = stream.next()) {
      const BlockNumber block =
          *pin ? items.at((*pin)->tag()).block : pin->error().block().value_or(0);
      ASSERT_EQ(pin->has_value(), block != 77 && block < 500);
      if (*pin) {
        ASSERT_TRUE(is_page(*std::move(pin), block));
      }
      if (--due[block] == 0) due.erase(block);
    }
    EXPECT_THAT(due, testing::IsEmpty());
  }
}

TEST_F(Streams, PagesThatHaveArrivedOvertakeInAnUnorderedStream) {
  open(64, 100);
  file.pin(50).value();
  ReadStream stream = file.stream(Blocks{10, 50, 20}, {.ordered = false}).value();
  EXPECT_TRUE(gives(stream, {50, 10, 20}));
}

TEST_F(Streams, ACallbacksErrorComesInItsTurnAndDoesNotEndTheScan) {
  open(128, 100);
  int calls = 0;
  auto move_only = std::make_unique<BlockNumber>(0);
  ReadStream stream =
      file.stream([&, next = std::move(move_only)]() -> Result<std::optional<BlockNumber>> {
            if (++calls == 41) return Error(Errc::corrupt_page, {.detail = "a bad leaf"});
            return *next < 60 ? std::optional((*next)++) : std::nullopt;
          })
          .value();
  EXPECT_EQ(calls, 0);
  for (const BlockNumber block : ascending(0, 40)) ASSERT_TRUE(is_page(next_of(stream), block));
  EXPECT_EQ(message_of(next_of(stream)), "a bad leaf");
  EXPECT_EQ(calls, 41);
  EXPECT_TRUE(gives(stream, ascending(40, 60)));
  EXPECT_FALSE(stream.next());
  EXPECT_EQ(calls, 62);
}

TEST_F(Streams, AnExceptionFromTheCallbackLosesNoBlock) {
  open(128, 200);
  int calls = 0;
  BlockNumber next = 0;
  ReadStream stream = file.stream([&]() -> NextBlock {
                            if (++calls % 7 == 0) throw std::logic_error("from the callback");
                            if (next == 200) return std::nullopt;
                            return next++;
                          })
                          .value();
  for (BlockNumber block = 0; block < 200;) {
    try {
      ASSERT_TRUE(is_page(next_of(stream), block));
      ++block;
    } catch (const std::logic_error&) {
      EXPECT_EQ(calls % 7, 0);
    }
  }
}

TEST_F(Streams, ACallbackThatKeepsThrowingStrandsNoBlock) {
  open(128, 200);
  BlockNumber next = 0;
  ReadStream stream = file.stream([&]() -> NextBlock {
                            if (next == 150) throw std::logic_error("a broken leaf");
                            return next++;
                          })
                          .value();
  for (const BlockNumber block : ascending(0, 150)) ASSERT_TRUE(is_page(next_of(stream), block));
  for (int call = 0; call < 3; ++call) EXPECT_THROW((void)stream.next(), std::logic_error);

  next = 140;  // An exception that is still waiting for its turn belongs to the run before a reset.
  ASSERT_TRUE(is_page(next_of(stream), 140));
  stream.reset();
  next = 0;
  for (const BlockNumber block : ascending(0, 150)) ASSERT_TRUE(is_page(next_of(stream), block));
}

TEST_F(Streams, AListIsCopied) {
  open(64, 10);
  Blocks blocks{3, 1, 2};
  std::vector<StreamItem> items{{.block = 4, .file = &file}};
  ReadStream of_blocks = file.stream(blocks).value();
  ReadStream of_items = pool.stream(items).value();
  blocks.assign(3, 9);
  items[0].block = 9;
  const File moved = std::move(file);
  EXPECT_TRUE(gives(of_blocks, {3, 1, 2}));
  EXPECT_TRUE(gives(of_items, {4}));
}

TEST_F(Streams, TwoNumbersInBracesAreAList) {
  open(64, 10);
  ReadStream stream = file.stream({3, 7}).value();
  EXPECT_TRUE(gives(stream, {3, 7}));
}

TEST_F(Streams, BadArgumentsAreRefused) {
  open(64, 10);
  EXPECT_EQ(code_of(file.stream(BlockRange::between(5, 4))), Errc::invalid_argument);
  EXPECT_THAT(message_of(file.stream(Blocks{1}, {.io_concurrency = 8193})),
              HasSubstr("use 0 to 8192"));
  const BufferPool other = BufferPool::open({.pool_bytes = 1 << 20}).value();
  EXPECT_EQ(code_of(other.stream(std::vector<StreamItem>{{.file = &file}})),
            Errc::invalid_argument);
  ReadStream nameless = pool.stream([] { return std::optional<BlockNumber>(1); }).value();
  EXPECT_EQ(code_of(next_of(nameless)), Errc::invalid_argument);
}

TEST_F(Streams, AChangeMadeAfterTheLookAheadIsSeen) {
  file_options.mode = OpenMode::read_write;
  open(64, 20);
  ReadStream stream = file.stream(BlockRange::between(0, 20)).value();
  next_of(stream).value();
  {
    WriteGuard page = file.write(1).value();
    page.bytes()[100] = ~page.bytes()[100];
    page.mark_dirty();
  }
  const ReadGuard page = next_of(stream).value().read();
  EXPECT_EQ(page.bytes()[100], ~pread_bytes(path, page_size + 100, 1)[0]);
}

}  // namespace
}  // namespace pageio::test
