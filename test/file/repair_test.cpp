// Which pages an opening repairs, which it leaves alone, and which it puts in doubt.
#include <pageio/simulated_disk.hpp>

#include <random>
#include <set>

#include "support/tearing.hpp"

namespace pageio::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// With a checksum, and without.
class Repairing : public Tearing, public testing::WithParamInterface<bool> {
 protected:
  Repairing() { file_options.checksum = GetParam() ? usual_checksum : Checksum::none(); }

  // It also opens the file.
  [[nodiscard]] bool opening_changes_nothing() {
    const std::string before = read_text(path);
    reopen();
    return read_text(path) == before && file.torn_pages().repaired.empty();
  }

  void replace_file(const std::string& content) const {
    write_text(dir / "new", content);
    rename(dir / "new", path);
  }
};

TEST_P(Repairing, Invariant13_ATornPageComesBackAsItsNewestCopyAndIsNamed) {
  change({3, 4, 5});
  change({3});
  crash();
  tear(3);
  tear(4);
  reopen();
  EXPECT_THAT((std::array{version_of(3), version_of(4), version_of(5)}), ElementsAre(3, 2, 2));
  EXPECT_THAT(file.torn_pages().repaired, ElementsAre(3, 4));
  EXPECT_THAT(file.torn_pages().doubtful, IsEmpty());
  EXPECT_EQ(file.stats().cache.pages_repaired, 2);
  EXPECT_EQ(pool.stats().cache.pages_repaired, 2);
  pool.close().value();
  EXPECT_THAT(names(), ElementsAre("table.dat"));
}

TEST_P(Repairing, APageThatWasOverwrittenWithoutBeingReadIsRepaired) {
  file.drop_clean_pages().value();
  earlier[3] = pread_bytes(path, 3 * page_size, page_size);
  Label{0, 3, 2}.write_to(file.overwrite(3)->bytes());
  file.write_back().value();
  crash();
  tear(3);
  reopen();
  EXPECT_EQ(version_of(3), 2);
}

TEST_P(Repairing, AWholePageIsLeftAloneEvenIfItsCopyIsNewer) {
  change({3});
  crash();
  pwrite_bytes(path, 3 * page_size, earlier[3]);
  EXPECT_TRUE(opening_changes_nothing());
  EXPECT_EQ(version_of(3), 1);
}

TEST_P(Repairing, APageOfZerosThatHasACopyIsRepairedOrFailsItsReads) {
  for (const bool has_proof : {true, false}) {
    change(has_proof ? Blocks{3, 4} : Blocks{3});
    crash();
    pwrite_bytes(path, 3 * page_size, Bytes(page_size));
    reopen();
    EXPECT_EQ(version_of(3), has_proof ? Version(2) : std::nullopt);
  }
}

TEST_P(Repairing, ATornFirstWriteComesBackAsZeros) {
  file.extend(1000).value();
  EXPECT_LT(pages_written_by([&] { change(ascending(40, 1040)); }), GetParam() ? 1020 : 1300);
  change({50});
  crash();
  for (const BlockNumber block : {50U, 60U, 1000U}) tear(block);
  reopen();
  EXPECT_THAT((std::array{version_of(50), version_of(60), version_of(61), version_of(1000)}),
              ElementsAre(2, 0, 1, 0));
}

// The turn to the other half ends the first announcement, and the second lies within its range.
TEST_P(Repairing, ATornFirstWriteIsRepairedWhenAnnouncementsOverlap) {
  pool_options.double_write_bytes = 128 * page_size;
  reopen();
  file.extend(1000).value();
  change(ascending(40, 140));
  change(ascending(0, 40));
  change(ascending(0, 20));
  change(ascending(140, 160));
  crash();
  for (const BlockNumber block : {130U, 155U}) tear(block);
  reopen();
  EXPECT_THAT((std::array{version_of(130), version_of(155)}), ElementsAre(0, 0));
}

TEST_P(Repairing, TheFirstPagesOfALoadAreRepairedThoughTheyAreWrittenLast) {
  file.extend(400).value();
  change(ascending(200, 440));
  change(ascending(40, 200));
  crash();
  tear(41);
  reopen();
  EXPECT_THAT((std::array{version_of(39), version_of(41), version_of(42)}), ElementsAre(1, 0, 1));
}

TEST_P(Repairing, AFirstWriteThatNoTearExplainsNeverComesBackAsZeros) {
  file.extend(2).value();
  change({40, 41});
  crash();
  flip_bit(path, (40 * page_size) + 3000);
  EXPECT_TRUE(opening_changes_nothing());
  EXPECT_EQ(version_of(40), std::nullopt);
}

TEST_P(Repairing, ATearIsRepairedEvenIfItsChecksumFits) {
  if (!GetParam()) GTEST_SKIP();
  file_options.checksum = Checksum::postgres_any_page();
  start(16, 1);
  const Bytes old(page_size, std::byte{1});
  Bytes next(page_size, std::byte{2});
  const auto store = [&](const Bytes& bytes) {
    std::ranges::copy(bytes, file.write(0)->bytes().begin());
    file.write_back().value();
  };
  for (std::uint32_t salt = 0;; ++salt) {
    std::memcpy(&next[100], &salt, sizeof salt);
    Bytes torn = next;
    file_options.checksum.stamp(torn, 0);
    std::fill(torn.begin() + (page_size / 2), torn.end(), old.back());
    if (file_options.checksum.verify(torn, 0)) break;
  }
  store(old);
  earlier[0] = old;
  store(next);
  crash();
  tear(0);
  reopen();
  EXPECT_THAT(file.torn_pages().repaired, ElementsAre(0));
}

TEST_P(Repairing, Invariant13_NoCopyOutlivesASyncACloseADiscardARepairOrForgetting) {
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
    const File other = open_file(dir / "other");  // It keeps the double-write file there.
    const BlockNumber added = file.extend(1).value();
    change({++block, added});
    end();
    crash();
    tear(block);
    tear(added);
    EXPECT_TRUE(opening_changes_nothing()) << block;
  }
}

TEST_P(Repairing, ATruncatedFileGetsNoCopyOfWhatWasCutOff) {
  change({5, 30});
  file.truncate(20).value();
  file.extend(20).value();
  change({6});
  crash();
  tear(6);
  reopen();
  EXPECT_THAT((std::array{version_of(5), version_of(6), version_of(30)}), ElementsAre(2, 2, 0));
}

TEST_P(Repairing, ABackupOfAnyAgeIsLeftAsItIsWhetherItIsCopiedOrRenamedIntoPlace) {
  for (std::size_t trial = 0; trial < 8; ++trial) {
    start(16, 40);
    std::vector<std::string> backups{read_text(path)};
    for (int version = 1; version <= 4; ++version) {
      change(ascending(0, 40));
      backups.push_back(read_text(path));
      if (version == 2) pool.checkpoint().value();
    }
    crash();
    tear(3);
    trial < 4 ? write_text(path, backups[trial]) : replace_file(backups[trial - 4]);
    EXPECT_TRUE(opening_changes_nothing()) << trial;
    // In the crashed file's own inode, nothing tells a backup's zeros from those of a crash.
    EXPECT_EQ(version_of(3), trial == 0 ? std::nullopt : Version(trial % 4)) << trial;
  }
}

TEST_P(Repairing, ABackupsZerosAreNotReplacedByWhatWasOverwrittenWithoutBeingRead) {
  file.close().value();
  file_options.direct = true;
  reopen();
  Label{0, 3, 2}.write_to(file.overwrite(3)->bytes());
  file.write_back().value();
  crash();
  pwrite_bytes(path, 3 * page_size, Bytes(page_size));
  EXPECT_TRUE(opening_changes_nothing());
  EXPECT_EQ(version_of(3), std::nullopt);
}

TEST_P(Repairing, ADamagedPageOfABackupIsNotMendedWithALaterVersion) {
  const std::string backup = read_text(path);
  for (const bool in_place : {true, false}) {
    change({3, 4});
    crash();
    in_place ? write_text(path, backup) : replace_file(backup);
    flip_bit(path, (3 * page_size) + 3000);
    EXPECT_TRUE(opening_changes_nothing());
    flip_bit(path, (3 * page_size) + 3000);
  }
}

TEST_P(Repairing, ACrashedFileThatWasRenamedIsRepairedAndItsSuccessorIsNot) {
  change({3});
  crash();
  tear(3);
  rename(path, dir / "renamed");
  make_pages(path, 40, page_size, file_options.checksum);
  EXPECT_TRUE(opening_changes_nothing());
  pool.close().value();
  path = dir / "renamed";
  reopen();
  EXPECT_EQ(version_of(3), 2);
  pool.close().value();
  EXPECT_THAT(names(), ElementsAre("renamed", "table.dat"));
}

TEST_P(Repairing, TheCopiesOfADeletedFileGoWithTheNextWriterOfItsFolder) {
  change({3});
  crash();
  remove(std::exchange(path, dir / "other"));
  reopen();
  pool.close().value();
  EXPECT_THAT(names(), ElementsAre("other"));
}

TEST_P(Repairing, ACopyOfACrashedFolderIsRepairedAndLeavesTheOriginalAlone) {
  change({3});
  crash();
  tear(3);
  const TempDir backup;
  copy(dir.path(), backup.path());
  const std::string torn = read_text(path);
  const std::filesystem::path original = std::exchange(path, backup / "table.dat");
  reopen();
  EXPECT_EQ(version_of(3), 2);
  EXPECT_TRUE(read_text(original) == torn);
  crash();
}

TEST_P(Repairing, ADoubtfulPageFailsItsReadsInEveryOpeningUntilItIsOverwrittenOrAccepted) {
  change({3, 4});
  crash();
  pwrite_bytes(path, 3 * page_size, Bytes(2 * page_size));
  for (int round = 0; round < 4; ++round) {
    reopen();
    EXPECT_THAT(file.torn_pages().doubtful, ElementsAre(3, 4)) << round;
    EXPECT_THAT(message_of(file.read(3)), HasSubstr("forget_copies"));
    change({9});
    if (round % 2 == 1) pool.close().value();
  }
  reopen();
  Label{0, 3, 7}.write_to(file.overwrite(3)->bytes());
  pool.close().value();
  reopen();
  EXPECT_THAT((std::array{version_of(3), version_of(4)}), ElementsAre(7, std::nullopt));
  file.close().value();
  pool.forget_copies(path).value();
  EXPECT_THAT(names(), ElementsAre("table.dat"));
  reopen();
  EXPECT_EQ(version_of(4), 0);
}

TEST_P(Repairing, AWriterWithoutRepairStillRepairsAndMakesTheOldCopiesVoid) {
  change({3});
  crash();
  tear(3);
  file_options.repair_torn_pages = false;
  reopen();
  EXPECT_EQ(version_of(3), 2);
  EXPECT_THAT(names(), ElementsAre("table.dat"));
}

TEST_P(Repairing, AReaderGetsAWholeFileOrAnErrorAndChangesNothing) {
  change({3});
  crash();
  open_pool(16);
  const std::string records = read_text(copies);
  const FileOptions reading{.checksum = file_options.checksum};
  EXPECT_TRUE(pool.open_file(path, reading));
  tear(3);
  const Result<File> refused = pool.open_file(path, reading);
  EXPECT_EQ(code_of(refused), Errc::corrupt_page);
  EXPECT_THAT(message_of(refused), HasSubstr("for writing"));
  EXPECT_TRUE(read_text(copies) == records);
  file = open_file(path);
  EXPECT_EQ(version_of(3), 2);
}

TEST_P(Repairing, APoolWithAnotherSizeOfPageIsRefusedAndTheCopiesStay) {
  change({3});
  crash();
  tear(3);
  EXPECT_EQ(code_of(BufferPool::open({.pool_bytes = 1 << 20})->open_file(path, file_options)),
            Errc::invalid_argument);
  reopen();
  EXPECT_EQ(version_of(3), 2);
}

TEST_P(Repairing, ItReadsInProportionToTheCopies) {
  file.extend(1 << 16).value();
  change(ascending(40, 200));
  change({60'000, 3});
  crash();
  tear(3);
  reopen();
  EXPECT_LT(file.stats().io.bytes_read, 600 * page_size);
  EXPECT_EQ(version_of(3), 2);
}

// Page 3 has an older copy and a newer, and page 5 is whole.
TEST_P(Repairing, Invariant13_NoDamageToTheCopiesBringsAStalePageBackOrLosesAWholeOne) {
  change({3, 5});
  change({3});
  change({6});
  change({7});
  crash();
  tear(3);
  const TempDir folder(in_memory);
  const std::string table = read_text(path);
  const std::string whole = read_text(copies);
  const std::uint64_t pages = (whole.find_last_not_of('\0') / page_size) + 1;
  path = folder / "table.dat";

  std::mt19937_64 random(1);
  std::set<bool> outcomes;
  for (int trial = 0; trial < (sanitized ? 40 : 300); ++trial) {
    std::string damaged = whole;
    const std::uint64_t page = page_size * (1 + (random() % (pages - 1)));
    const std::uint64_t at = page + (random() % (random() % 2 == 0 ? 100 : page_size));
    switch (trial % 4) {
      case 0: damaged.resize(at); break;
      case 1: damaged.replace(page, page_size, page_size, '\0'); break;
      default: damaged[at] = static_cast<char>(~damaged[at]);
    }
    crash();
    remove_all(folder / "pageio.copies.d");
    write_text(path, table);
    write_text(folder / "pageio.copies", damaged);
    reopen();
    SCOPED_TRACE(testing::Message() << "trial " << trial << ", byte " << at);
    outcomes.insert(file.torn_pages().repaired.empty());
    ASSERT_TRUE(read_text(path) == table || version_of(3) == 3);
    ASSERT_EQ(version_of(5), 2);
  }
  EXPECT_EQ(outcomes.size(), 2);
  crash();
}

TEST_P(Repairing, APowerCutAtAnyPointOfARepairLeavesItToTheNext) {
  file.extend(2).value();
  change({3, 4, 41});
  crash();
  for (const BlockNumber block : {3U, 4U, 41U}) tear(block);
  const std::string table = read_text(path);
  const std::string records = read_text(copies);
  std::uint64_t nth = 1;
  for (bool struck = true; struck; ++nth) {
    for (std::uint64_t seed = 0; seed < (sanitized ? 1 : 4); ++seed) {
      pool = {};
      write_text(path, table);
      write_text(copies, records);
      const SimulatedDisk disk({.seed = (4 * nth) + seed});
      disk.inject(DiskFault::power_cut, nth);
      io = {.method_factory = disk.method_factory()};
      open_pool(16);
      const Result<File> opened = pool.open_file(path, file_options);
      struck = disk.fault_count() > 0;
      EXPECT_TRUE(opened || code_of(opened) == std::errc::io_error) << message_of(opened);
      crash();
      disk.restore_power().value();
      io = {.method = Method::sync};
      reopen();
      EXPECT_THAT((std::array{version_of(3), version_of(4), version_of(41)}), ElementsAre(2, 2, 0))
          << nth;
    }
  }
  EXPECT_GT(nth, 10);
}

INSTANTIATE_TEST_SUITE_P(Pages, Repairing, testing::Bool(), [](const auto& checksums) {
  return checksums.param ? "with_checksums" : "without";
});

}  // namespace
}  // namespace pageio::test
