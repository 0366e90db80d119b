// Torn-page protection. Here a crash is the discarding of a pool, and the test tears the pages. The
// sweeps in faults/ cut the power.
#include <pageio/simulated_disk.hpp>

#include <random>
#include <set>

#include "checksum/checksum.hpp"
#include "file/double_write/format.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class DoubleWriting : public Writing {
 protected:
  // The file has 40 pages whose counters are 1, and durably so.
  DoubleWriting() {
    pool_options.double_write_path = copies;
    start(16, 40);
    change(ascending(0, 40));
    pool.checkpoint().value();
  }

  // Adds 1 to each page's counter, and has the page written without a sync.
  void change(const Blocks& blocks) const {
    for (const BlockNumber block : blocks) add_to_counter(file.write(block).value());
    std::stop_source before_the_sync;
    const auto on_progress = [&](const CheckpointProgress& now) {
      if (now.files_total > 0) before_the_sync.request_stop();
    };
    ASSERT_EQ(code_of(pool.checkpoint(
                  {.stop_token = before_the_sync.get_token(), .on_progress = on_progress})),
              std::errc::operation_canceled);
  }

  void tear(BlockNumber block) const { flip_bit(path, (block * page_size) + 3000); }

  void reopen() {
    crash();
    open_pool(16);
    file = open_file(path);
  }

  // The page's counter, or nothing if it fails its checksum.
  [[nodiscard]] std::optional<std::uint64_t> counter_of(BlockNumber block) const {
    const Result<ReadGuard> page = file.read(block);
    if (code_of(page) == Errc::corrupt_page) return std::nullopt;
    return counter_in(page.value());
  }

  [[nodiscard]] std::uint64_t bytes_written_to_copies() const {
    return pool.stats().io.bytes_written - file.stats().io.bytes_written;
  }

  // Where the double-write file's last pages that are not zeros end.
  [[nodiscard]] std::uint64_t end_of_records() const {
    return ((read_text(copies).find_last_not_of('\0') / page_size) + 1) * page_size;
  }

  std::filesystem::path copies = dir / "copies";
};

TEST_F(DoubleWriting, RefusesAWritableFileWithoutChecksumsAndCreatesNothing) {
  EXPECT_THAT(message_of(pool.open_file(dir / "plain", {.mode = OpenMode::create})),
              HasSubstr("FileOptions::checksum"));
  EXPECT_FALSE(exists(dir / "plain"));
  make_pages(dir / "plain", 1, page_size, {});
  EXPECT_TRUE(pool.open_file(dir / "plain"));
}

TEST_F(DoubleWriting, OnePoolAtATimeHasTheFile) {
  EXPECT_EQ(code_of(BufferPool::open({.double_write_path = copies})), Errc::locked);
  pool.close().value();
  EXPECT_TRUE(BufferPool::open({.double_write_path = copies}));  // With another size of page, too.
}

TEST_F(DoubleWriting, Invariant13_ATornPageComesBackAsItsNewestCopy) {
  change({3, 4});
  change({3});
  crash();
  tear(3);
  tear(4);
  reopen();
  EXPECT_EQ(counter_of(3), 3);
  EXPECT_EQ(counter_of(4), 2);
  EXPECT_EQ(pool.effective().reason.find("copies"), std::string::npos);
}

TEST_F(DoubleWriting, AWholePageIsLeftAloneEvenIfItsCopyIsNewer) {
  const Bytes old_page = pread_bytes(path, 3 * page_size, page_size);
  change({3});
  crash();
  pwrite_bytes(path, 3 * page_size, old_page);
  reopen();
  EXPECT_EQ(counter_of(3), 1);
}

TEST_F(DoubleWriting, Invariant13_NoCopyOutlivesASyncACloseADiscardARepairOrForgetting) {
  const std::vector<std::function<void()>> endings{[&] { pool.checkpoint().value(); },
                                                   [&] { file.flush().value(); },
                                                   [&] { file.close().value(); },
                                                   [&] { file = {}; },
                                                   [&] { file.discard().value(); },
                                                   [&] { reopen(); },
                                                   [&] {
                                                     EXPECT_EQ(code_of(pool.forget_copies(path)),
                                                               Errc::already_open);
                                                     crash();
                                                     open_pool(16);
                                                     pool.forget_copies(path).value();
                                                   }};
  BlockNumber block = 0;
  for (const auto& end : endings) {
    const BlockNumber added = file.extend(1).value();
    change({++block, added});
    end();
    crash();
    tear(block);
    tear(added);
    reopen();
    EXPECT_EQ(counter_of(block), std::nullopt) << block;
    EXPECT_EQ(counter_of(added), std::nullopt) << block;
  }
}

TEST_F(DoubleWriting, ATruncationRetiresOnlyWhatItCutsOff) {
  change({5, 30});
  file.truncate(20).value();
  file.extend(20).value();
  crash();
  tear(5);
  tear(30);
  reopen();
  EXPECT_EQ(counter_of(5), 2);
  EXPECT_EQ(counter_of(30), std::nullopt);
}

TEST_F(DoubleWriting, AFirstWriteHasNoCopyAndComesBackAsZeros) {
  file.extend(1000).value();
  const std::uint64_t before = bytes_written_to_copies();
  change(ascending(40, 1040));
  EXPECT_EQ(bytes_written_to_copies() - before, 2 * page_size);  // One record, and its seal.
  change({50});
  crash();
  tear(50);
  tear(60);
  tear(39);
  reopen();
  EXPECT_EQ(counter_of(50), 2);
  EXPECT_EQ(pread_bytes(path, 60 * page_size, page_size), Bytes(page_size));
  EXPECT_EQ(counter_of(61), 1);
  EXPECT_EQ(counter_of(39), std::nullopt);
}

TEST_F(DoubleWriting, ACopyOfACrashedFolderIsRepairedAndLeavesTheOriginalAlone) {
  change({3});
  crash();
  tear(3);
  const TempDir backup;
  copy(dir.path(), backup.path());
  const std::filesystem::path original = std::exchange(path, backup / "table.dat");
  pool_options.double_write_path = backup / "copies";
  reopen();
  EXPECT_EQ(counter_of(3), 2);
  EXPECT_FALSE(usual_checksum.verify(pread_bytes(original, 3 * page_size, page_size), 3));
  crash();
}

TEST_F(DoubleWriting, CopiesOfAFileThatIsNotOpenSurviveAnyNumberOfReusesInBoundedSpace) {
  change(ascending(0, 40));
  crash();
  tear(7);
  pool_options.double_write_bytes = 32 * page_size;
  for (int run = 0; run < 2; ++run) {
    crash();
    open_pool(16);
    file = open_file(dir / "other");
    file.grow_to(40).value();
    for (int round = 0; round < 30; ++round) change(ascending(0, 40));
  }
  EXPECT_LT(file_size(copies), 2 << 20);
  reopen();
  EXPECT_EQ(counter_of(7), 2);
}

TEST_F(DoubleWriting, APageThatAFailedWriteToreKeepsItsCopyThroughASync) {
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    if (request.operation == IoOperation::write && request.offset == 3 * page_size) {
      completion = {.id = request.id, .error = EIO};
    }
  };
  add_to_counter(file.write(3).value());
  add_to_counter(file.write(9).value());
  EXPECT_EQ(code_of(pool.checkpoint()), std::errc::io_error);
  crash();
  fail(IoOperation::write, 0);
  tear(3);
  tear(9);
  reopen();
  EXPECT_EQ(counter_of(3), 2);
  EXPECT_EQ(counter_of(9), std::nullopt);
}

TEST_F(DoubleWriting, DiscardingAfterAFailedWriteKeepsThatPagesCopy) {
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    if (request.operation == IoOperation::write && request.offset == 3 * page_size) {
      completion = {.id = request.id, .error = ENOSPC};
    }
  };
  add_to_counter(file.write(3).value());
  EXPECT_EQ(code_of(file.close()), std::errc::no_space_on_device);
  file.discard().value();
  fail(IoOperation::write, 0);
  tear(3);
  file = open_file(path);
  EXPECT_EQ(counter_of(3), 2);
}

TEST_F(DoubleWriting, AFileThatCannotGrowIsReusedEarly) {
  change(ascending(0, 40));
  const SoftLimit limit(RLIMIT_FSIZE, file_size(copies));
  for (int round = 0; round < 60; ++round) {
    change(ascending(0, 16));
    if (round % 3 == 0) pool.checkpoint().value();
  }
  tear(3);
  crash();
  const SoftLimit lifted(RLIMIT_FSIZE, RLIM_INFINITY);
  reopen();
  EXPECT_EQ(counter_of(3), 62);
}

// A page and its header take two pages of the file, so in some of these rounds the chain ends just
// where the file does.
TEST_F(DoubleWriting, CopiesAreRetiredInAFileThatIsFullAndCannotGrow) {
  const std::uint64_t bytes = file_size(copies);
  const std::uint64_t room = (bytes - detail::double_write::records_offset) / page_size;
  int exact_fits = 0;
  for (std::uint64_t pages = room - 4; pages <= room; ++pages) {
    pool.close().value();
    remove(copies);
    reopen();
    change(pages % 2 == 0 ? Blocks{5} : Blocks{3, 5});
    ASSERT_EQ(file_size(copies), bytes);
    for (std::uint64_t i = 1; i < pages / 2; ++i) change({5});
    exact_fits += end_of_records() == bytes ? 1 : 0;
    const std::optional<std::uint64_t> last = counter_of(5);
    for (const auto expected : {last, std::optional<std::uint64_t>()}) {
      crash();
      tear(5);
      open_pool(16);
      const SoftLimit limit(RLIMIT_FSIZE, bytes);
      file = open_file(path);
      ASSERT_EQ(counter_of(5), expected);
    }
    tear(5);
  }
  EXPECT_EQ(exact_fits, 1);
}

TEST_F(DoubleWriting, OpeningMakesWhatAKilledProcessLeftDurableBeforeItWrites) {
  change({3});
  crash();
  std::vector<IoOperation> operations;
  std::uint64_t id = 0;
  tap.on_attach = [&](const IoFile& attached, const std::filesystem::path& place) {
    if (place == copies) id = attached.id;
  };
  tap.on_submit = [&](const IoRequest& request) {
    if (request.file.id == id && request.operation != IoOperation::read)
      operations.push_back(request.operation);
  };
  open_pool(16);
  crash();
  EXPECT_THAT(operations,
              testing::ElementsAre(IoOperation::sync, IoOperation::write, IoOperation::sync));
}

TEST_F(DoubleWriting, DiscardingAfterAFailedSyncKeepsTheCopies) {
  change({3});
  fail(IoOperation::sync, EIO);
  EXPECT_EQ(code_of(file.flush()), std::errc::io_error);
  fail(IoOperation::sync, 0);
  file.discard().value();
  tear(3);
  file = open_file(path);
  EXPECT_EQ(counter_of(3), 2);
}

TEST_F(DoubleWriting, AReaderGetsAWholeFileOrAnErrorAndChangesNothing) {
  change({3});
  crash();
  open_pool(16);
  EXPECT_TRUE(pool.open_file(path));
  tear(3);
  const Result<File> refused = pool.open_file(path);
  EXPECT_EQ(code_of(refused), Errc::corrupt_page);
  EXPECT_THAT(message_of(refused), HasSubstr("for writing"));
  file = open_file(path);
  EXPECT_EQ(counter_of(3), 2);
}

TEST_F(DoubleWriting, AnotherChecksumOrSizeOfPageIsRefusedWhileThereAreCopies) {
  change({3});
  crash();
  tear(3);
  EXPECT_THAT(message_of(BufferPool::open({.double_write_path = copies})), HasSubstr("table.dat"));
  open_pool(16);
  EXPECT_EQ(code_of(pool.open_file(
                path, {.mode = OpenMode::read_write, .checksum = Checksum::crc32c(0, 1)})),
            Errc::invalid_argument);
  file = open_file(path);
  EXPECT_EQ(counter_of(3), 2);
}

TEST_F(DoubleWriting, AFileOfAnotherKindOrALaterVersionIsRefusedAndLeftAlone) {
  crash();
  Bytes superblock = pread_bytes(copies, 0, 48);
  superblock[12] = std::byte{2};
  const std::uint32_t checksum = detail::crc32c_of(std::span(superblock).subspan(4));
  std::memcpy(superblock.data(), &checksum, sizeof checksum);
  pwrite_bytes(copies, 0, superblock);
  EXPECT_THAT(message_of(BufferPool::open({.double_write_path = copies})), HasSubstr("version 2"));

  // The second has the size of a new double-write file, and zeros where its superblocks lie.
  std::string table(96 * page_size, '\0');
  table.back() = 'x';
  for (const std::string& text : {std::string("somebody's only copy"), table, std::string()}) {
    const std::filesystem::perms rights{text == table ? 0600U : 0644U};
    write_text(copies, text);
    permissions(copies, rights);
    EXPECT_THAT(message_of(BufferPool::open({.double_write_path = copies})),
                HasSubstr("is not a double-write file"));
    EXPECT_TRUE(read_text(copies) == text);
    EXPECT_EQ(status(copies).permissions(), rights);
  }
  permissions(copies, std::filesystem::perms{0600});
  write_text(copies, std::string(table.size(), '\0'));  // A crash cut its making short.
  reopen();
  EXPECT_EQ(counter_of(3), 1);
}

TEST_F(DoubleWriting, OnlyItsOwnerMayReadItEvenIfItWasMadeOtherwise) {
  EXPECT_EQ(status(copies).permissions(), std::filesystem::perms{0600});
  permissions(copies, std::filesystem::perms{0664});
  reopen();
  EXPECT_EQ(status(copies).permissions(), std::filesystem::perms{0600});
}

TEST_F(DoubleWriting, KeepsNoRowOnceItsFilesAreClosedButThoseThatACrashedFileNeeds) {
  const auto store_row = [&](const std::string& row) {
    for (int version = 0; version < 2; ++version) {  // The first write of a page has no copy.
      WriteGuard page = file.write(0).value();
      std::ranges::copy(std::as_bytes(std::span(row)), &page.bytes()[200]);
      page.release();
      change({0});
    }
  };
  store_row("a row of the crashed file");
  crash();
  tear(0);
  const std::vector<std::function<void()>> endings{
      [&] { file.close().value(); }, [&] { file.discard().value(); }, [&] { file = {}; },
      [&] { pool.close().value(); }, [&] { pool = {}; }};
  for (const auto& end : endings) {
    crash();
    open_pool(16);
    const File busy = open_file(dir / "busy");
    busy.grow_to(1).value();
    add_to_counter(busy.write(0).value());
    file = open_file(dir / "other");
    file.grow_to(1).value();
    store_row("a private row");
    ASSERT_NE(read_text(copies).find("a private row"), std::string::npos);
    end();
    EXPECT_EQ(read_text(copies).find("a private row"), std::string::npos);
  }
  reopen();
  EXPECT_EQ(counter_of(0), 3);
  pool.close().value();
  EXPECT_EQ(file_size(copies), detail::double_write::records_offset);
}

// Page 3 has an older copy and a newer, page 4's copy was retired, and page 5 is whole.
TEST_F(DoubleWriting, Invariant13_NoDamageToTheFileBringsAStalePageBackOrLosesAWholeOne) {
  change({4});
  pool.checkpoint().value();
  change({3, 5});
  change({3});
  crash();
  tear(3);
  tear(4);
  const TempDir folder(in_memory);
  const std::string table = read_text(path);
  const std::string whole = read_text(copies);
  const std::uint64_t end = end_of_records();
  path = folder / "table.dat";
  pool_options.double_write_path = copies = folder / "copies";

  std::mt19937_64 random(1);
  std::set<std::optional<std::uint64_t>> outcomes;
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = whole;
    const std::uint64_t page =
        random() % 4 == 0 ? (random() % 2) << 16 : end - (page_size * (1 + (random() % 12)));
    const std::uint64_t at = page + (random() % (random() % 2 == 0 ? 100 : page_size));
    switch (trial % 4) {
      case 0: damaged.resize(at); break;
      case 1: damaged.replace(page, page_size, page_size, '\0'); break;
      default: damaged[at] = static_cast<char>(~damaged[at]);
    }
    crash();
    write_text(path, table);
    write_text(copies, damaged);
    // With no superblock left, it could be anybody's file, and would be refused.
    if (trial == 0 || damaged.size() < page_size) remove(copies);
    reopen();
    SCOPED_TRACE(testing::Message() << "trial " << trial << ", byte " << at);
    outcomes.insert(counter_of(3));
    ASSERT_THAT(counter_of(3), testing::AnyOf(std::optional<std::uint64_t>(3), std::nullopt));
    ASSERT_EQ(counter_of(4), std::nullopt);
    ASSERT_EQ(counter_of(5), 2);
  }
  EXPECT_EQ(outcomes.size(), 2);
  crash();
}

TEST_F(DoubleWriting, APowerCutAtAnyPointOfARepairLeavesItToTheNext) {
  file.extend(2).value();
  change({3, 4, 41});
  crash();
  for (const BlockNumber block : {3U, 4U, 41U}) tear(block);
  const std::string table = read_text(path);
  const std::string records = read_text(copies);
  std::uint64_t nth = 1;
  for (bool struck = true; struck; ++nth) {
    crash();
    write_text(path, table);
    write_text(copies, records);
    const SimulatedDisk disk({.seed = nth, .sector_bytes = 16});
    disk.inject(DiskFault::power_cut, nth);
    io = {.method_factory = disk.method_factory()};
    try {
      reopen();
    } catch (const BadResultAccess& failure) {
      EXPECT_EQ(failure.error().code(), std::errc::io_error);
    }
    struck = disk.fault_count() > 0;
    crash();
    disk.restore_power().value();
    io = {.method = Method::sync};
    reopen();
    EXPECT_THAT((std::array{counter_of(3), counter_of(4), counter_of(41)}),
                testing::ElementsAre(2, 2, 0))
        << nth;
  }
  EXPECT_GT(nth, 10);
}

// The checksum is made right again after each change, so that the parser sees it.
TEST(DoubleWriteFormat, AHeaderComesBackAsItWasAndAChangedOneIsRefusedOrWellFormed) {
  using namespace detail::double_write;
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::array<Home, 2> homes{
        Home{std::string(random() % 300, 'a'), Checksum::crc32c(8, random()), random()},
        Home{"b\n\xff", Checksum::postgres_any_page(), 0}};
    std::vector<HomeEntry> entries(1 + (random() % 20));
    for (auto& [home, entry] : entries) {
      home = &homes[random() % 2];
      entry = {static_cast<Entry::Kind>(1 + (random() % 3)), random() >> 1, 0, random()};
      entry.end = entry.first + 1;
    }
    Bytes bytes(header_bytes(entries, 1024));
    const std::uint32_t checksum = encode(entries, 7, bytes);
    EXPECT_FALSE(decode_header(bytes, 8, 1024));
    const Header header = decode_header(bytes, 7, 1024).value_or(Header());
    ASSERT_EQ(header.checksum, checksum);
    auto next = entries.begin();
    for (const auto& [home, own] : header.groups) {
      for (const Entry& entry : own) {
        ASSERT_EQ(std::tuple(home.name, home.checksum.salt(), home.first_block, entry.kind,
                             entry.first, entry.value),
                  std::tuple(next->home->name, next->home->checksum.salt(), next->home->first_block,
                             next->entry.kind, next->entry.first, next->entry.value));
        ++next;
      }
    }
    ASSERT_EQ(next, entries.end());

    bytes[4 + (random() % 200)] = static_cast<std::byte>(random());
    const std::uint32_t mended = detail::crc32c_of(std::span(bytes).subspan(4));
    std::memcpy(bytes.data(), &mended, sizeof mended);
    const Header changed = decode_header(bytes, 7, 1024).value_or(Header());
    for (const auto& [home, own] : changed.groups) {
      ASSERT_LE(home.checksum.offset() + home.checksum.field_bytes(), 1024);
      for (const Entry& entry : own) ASSERT_LT(entry.first, entry.end);
    }
  }
}

}  // namespace
}  // namespace pageio::test
