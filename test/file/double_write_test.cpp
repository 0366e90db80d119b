// The double-write file: where it lies, what it costs, and what happens when the disk fails.
#include <pageio/simulated_disk.hpp>

#include "checksum/checksum.hpp"
#include "support/tearing.hpp"

namespace pageio::test {
namespace {

using std::filesystem::perms;
using testing::ElementsAre;

class DoubleWriting : public Tearing {
 protected:
  void fail_writes_of(BlockNumber block, int error) {
    tap.on_completion = [=](const IoRequest& request, IoCompletion& completion) {
      if (request.operation == IoOperation::write && request.offset == block * page_size)
        completion = {.id = request.id, .error = error};
    };
  }

  [[nodiscard]] std::uint64_t syncs_in(const std::function<void()>& work) const {
    const std::uint64_t before = pool.stats().io.syncs;
    work();
    return pool.stats().io.syncs - before;
  }

  [[nodiscard]] std::string all_copies() const {
    std::string all;
    for (const std::string& name : names()) {
      if (name.starts_with("pageio.copies") && is_regular_file(dir / name))
        all += read_text(dir / name);
    }
    return all;
  }
};

TEST_F(DoubleWriting, ItIsPrivateAndThereOnlyWhileAFileIsOpenForWritingWithRepair) {
  EXPECT_EQ(status(copies).permissions(), perms{0600});
  file.close().value();
  EXPECT_THAT(names(), ElementsAre("table.dat"));
  file = pool.open_file(path).value();
  const File other =
      pool.open_file(dir / "other", {.mode = OpenMode::create, .repair_torn_pages = false}).value();
  EXPECT_THAT(names(), ElementsAre("other", "table.dat"));
}

TEST_F(DoubleWriting, AFolderThatAllowsNoCopiesFailsAWriterAndNamesTheOption) {
  pool.close().value();
  permissions(path, perms{0666});
  permissions(dir.path(), perms{0555});
  in_own_process([&] {
    become_unprivileged();
    open_pool(16);
    file_options.mode = OpenMode::read_write;
    const Result<File> refused = pool.open_file(path, file_options);
    EXPECT_EQ(code_of(refused), std::errc::permission_denied);
    EXPECT_THAT(message_of(refused), testing::HasSubstr("repair_torn_pages"));
    file_options.repair_torn_pages = false;
    EXPECT_TRUE(pool.open_file(path, file_options));
  });
  permissions(dir.path(), perms{0700});
}

TEST_F(DoubleWriting, AChosenPlaceTakesTheCopiesAndTheUsualOneIsStillSearched) {
  change({3});
  crash();
  tear(3);
  const TempDir elsewhere;
  pool_options.double_write_path = elsewhere / "copies";
  reopen();
  change({3});
  EXPECT_THAT(names(), ElementsAre("table.dat"));
  crash();
  tear(3);
  reopen();
  EXPECT_EQ(version_of(3), 3);
  pool.close().value();
  EXPECT_TRUE(is_empty(elsewhere.path()));
}

TEST_F(DoubleWriting, TwoPoolsWriteFilesOfOneFolderAndEachFileIsRepaired) {
  BufferPool first = std::move(pool);
  change({3});
  const File first_file = std::move(file);
  const std::filesystem::path first_path = std::exchange(path, dir / "second");
  SetUp();
  change({3});
  crash();
  first.discard().value();
  for (const std::filesystem::path& each : {dir / "second", first_path}) {
    path = each;
    tear(3);
    reopen();
    EXPECT_EQ(version_of(3), 2);
    pool.close().value();
  }
  EXPECT_THAT(names(), ElementsAre("second", "table.dat"));
}

TEST_F(DoubleWriting, AFlushOfOnePageTakesTwoSyncs) {
  for (int round = 0; round < 200; ++round) {
    add_to_counter(file.write(3).value());
    ASSERT_EQ(syncs_in([&] { file.flush().value(); }), 2) << round;
  }
  EXPECT_LT(file_size(copies), 1 << 20);
}

TEST_F(DoubleWriting, FilesShareOneDescriptorAndTheSyncsOfACheckpoint) {
  const TempDir folder(in_memory);
  pool.close().value();
  open_pool(512);
  std::vector<File> files;
  files.push_back(open_file(folder / "first"));
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const std::ptrdiff_t before = descriptors();
  for (int i = 1; i < 200; ++i) files.push_back(open_file(folder / std::to_string(i)));
  EXPECT_EQ(descriptors() - before, 199);
  for (int round = 0; round < 2; ++round) {
    for (const File& each : files) {
      each.grow_to(1).value();
      add_to_counter(each.write(0).value());
    }
    EXPECT_LE(syncs_in([&] { pool.checkpoint().value(); }), 220);
  }
  pool.close().value();
}

TEST_F(DoubleWriting, CopiesOfAFileThatIsNotOpenSurviveAnyNumberOfReusesInBoundedSpace) {
  change(ascending(0, 40));
  crash();
  tear(7);
  const std::size_t crashed_bytes = all_copies().size();
  const std::filesystem::path crashed = std::exchange(path, dir / "other");
  pool_options.double_write_bytes = 32 * page_size;
  for (int run = 0; run < 3; ++run) {
    reopen();
    file.grow_to(40).value();
    for (int round = 0; round < 30; ++round) change(ascending(0, 40));
  }
  EXPECT_LT(all_copies().size(), crashed_bytes + (1 << 19));
  path = crashed;
  reopen();
  EXPECT_EQ(version_of(7), 2);
}

TEST_F(DoubleWriting, APageThatAFailedWriteToreKeepsItsCopyThroughSyncsAndReuse) {
  pool_options.double_write_bytes = 32 * page_size;
  reopen();
  fail_writes_of(3, EIO);
  EXPECT_THROW(change({3}), BadResultAccess);
  tear(3);
  const WriteGuard held = file.write(3).value();  // So that it is not written again.
  const File other = open_file(dir / "other");
  other.extend(2).value();
  for (int round = 0; round < 100; ++round) {
    add_to_counter(other.write(1).value());
    other.write_back().value();
  }
  fail(IoOperation::write, 0);
  reopen();
  EXPECT_EQ(version_of(3), 2);
}

// Failed writes of zeros have no copies, so enough of them fill a header.
TEST_F(DoubleWriting, ACopyThatIsCarriedOverSurvivesTheLargestHeader) {
  constexpr BlockNumber pages = 11000;
  file_options.checksum = Checksum::none();
  pool_options.double_write_bytes = 512 * page_size;
  std::uint64_t id = 0;
  tap.on_attach = [&](const IoFile& attached, const std::filesystem::path& name) {
    if (name == path && id == 0) id = attached.id;
  };
  start(16384, pages);
  for (BlockNumber block = 1; block < pages; ++block) add_to_counter(file.write(block).value());
  change({0});
  pool.checkpoint().value();
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    if (request.operation == IoOperation::write && request.file.id == id)
      completion = {.id = request.id, .error = EIO};
  };
  for (BlockNumber block = 1; block < pages; ++block) file.overwrite(block).value();
  EXPECT_THROW(change({0}), BadResultAccess);
  tear(0);
  const File other = open_file(dir / "other");
  other.extend(100).value();
  for (int round = 0; round < 12; ++round) {
    for (BlockNumber block = 0; block < 100; ++block) add_to_counter(other.write(block).value());
    other.write_back().value();
  }
  fail(IoOperation::write, 0);
  reopen();
  tap.on_attach = [](const IoFile&, const std::filesystem::path&) {};
  EXPECT_EQ(version_of(0), 2);
}

TEST_F(DoubleWriting, AWriteThatFailsAgainAndAgainTakesNoMoreRoomEachTime) {
  fail_writes_of(3, EIO);
  const auto fail_once = [&] {
    add_to_counter(file.write(3).value());
    EXPECT_EQ(code_of(file.write_back()), std::errc::io_error);
  };
  for (int round = 0; round < 200; ++round) ASSERT_LE(pages_written_by(fail_once), 4) << round;
  fail_writes_of(4, EIO);
  EXPECT_TRUE(file.flush());
}

TEST_F(DoubleWriting, ATruncationSyncsOnlyIfItCutsWhatWasWritten) {
  file.extend(10).value();
  change({44});
  EXPECT_EQ(syncs_in([&] { file.truncate(45).value(); }), 0);
  EXPECT_GE(syncs_in([&] { file.truncate(44).value(); }), 1);

  file.close().value();
  pwrite_bytes(path, 44 * page_size, random_bytes(1000, 1));
  file = open_file(path);
  EXPECT_GE(syncs_in([&] { file.truncate(44).value(); }), 1);
}

TEST_F(DoubleWriting, ATruncationWhoseRetirementFailsIsFinishedByTheNextGrowth) {
  change({30});
  fail(IoOperation::write, EIO);
  EXPECT_EQ(code_of(file.truncate(20)), std::errc::io_error);
  fail(IoOperation::write, 0);
  EXPECT_GE(pages_written_by([&] { file.extend(20).value(); }), 1);
}

TEST_F(DoubleWriting, TheRetirementOfAnAnnouncementIsSynced) {
  file.extend(200).value();
  change(ascending(40, 240));
  EXPECT_EQ(syncs_in([&] { file.flush().value(); }), 2);
  change({3});
  EXPECT_EQ(syncs_in([&] { file.flush().value(); }), 1);
}

TEST_F(DoubleWriting, DiscardingAfterAFailedWriteOrSyncKeepsTheCopies) {
  const File other = open_file(dir / "other");
  for (const BlockNumber block : {3U, 4U}) {
    if (block == 3) {
      fail_writes_of(block, ENOSPC);
      EXPECT_THROW(change({block}), BadResultAccess);
    } else {
      change({block});
      fail(IoOperation::sync, EIO);
      EXPECT_EQ(code_of(file.flush()), std::errc::io_error);
    }
    fail(IoOperation::write, 0);
    file.discard().value();
    tear(block);
    file = open_file(path);
    EXPECT_EQ(version_of(block), 2);
  }
}

TEST_F(DoubleWriting, AFullDiskStopsNeitherACheckpointNorRecoveryNorAnOpening) {
  tap.on_completion = [](const IoRequest& request, IoCompletion& completion) {
    if (request.operation == IoOperation::resize) completion = {.id = request.id, .error = ENOSPC};
  };
  for (int round = 0; round < 30; ++round) change(ascending(0, 40));
  pool.checkpoint().value();
  change({3});
  crash();
  tear(3);
  reopen();
  EXPECT_EQ(version_of(3), 32);

  // Without any room for copies, a page stays dirty until there is some.
  add_to_counter(file.write(3).value());
  EXPECT_EQ(code_of(file.flush()), std::errc::no_space_on_device);
  fail(IoOperation::resize, 0);
  pool.close().value();
  EXPECT_THAT(names(), ElementsAre("table.dat"));
}

TEST_F(DoubleWriting, ALimitOnTheSizeOfFilesOnlyMakesItSmaller) {
  file.close().value();
  {
    const SoftLimit limit(RLIMIT_FSIZE, 40 * page_size);
    file = open_file(path);
    for (int round = 0; round < 10; ++round) change(ascending(0, 40));
  }
  crash();
  tear(39);
  reopen();
  EXPECT_EQ(version_of(39), 11);
}

TEST_F(DoubleWriting, AFileOfAnotherKindOrALaterVersionIsRefusedAndLeftAlone) {
  crash();
  Bytes superblock = pread_bytes(copies, 0, 48);
  superblock[12] = std::byte{3};
  const std::uint32_t checksum = detail::crc32c_of(std::span(superblock).subspan(4));
  std::memcpy(superblock.data(), &checksum, sizeof checksum);
  pwrite_bytes(copies, 0, superblock);
  open_pool(16);
  EXPECT_THAT(message_of(pool.open_file(path, file_options)), HasSubstr("version 3"));

  std::string table(96 * page_size, '\0');
  table.back() = 'x';
  for (const std::string& text : {std::string("somebody's only copy"), table, std::string()}) {
    const perms rights{text == table ? 0600U : 0644U};
    write_text(copies, text);
    permissions(copies, rights);
    EXPECT_THAT(message_of(pool.open_file(path, file_options)),
                HasSubstr("is not a double-write file"));
    EXPECT_TRUE(read_text(copies) == text);
    EXPECT_EQ(status(copies).permissions(), rights);
  }
  permissions(copies, perms{0600});
  write_text(copies, std::string(table.size(), '\0'));  // A crash cut its making short.
  reopen();
  EXPECT_EQ(version_of(3), 1);
}

TEST_F(DoubleWriting, KeepsNoRowOfAFileThatHasBeenClosed) {
  const std::string row = "a private row";
  const std::vector<std::function<void()>> endings{
      [&] { file.close().value(); }, [&] { file.discard().value(); }, [&] { file = {}; },
      [&] { pool.close().value(); }, [&] { pool = {}; }};
  for (const auto& end : endings) {
    reopen();
    const File busy = open_file(dir / "busy");
    busy.grow_to(1).value();
    add_to_counter(busy.write(0).value());
    std::ranges::copy(std::as_bytes(std::span(row)), &file.write(0)->bytes()[200]);
    change({0});
    ASSERT_NE(all_copies().find(row), std::string::npos);
    end();
    EXPECT_EQ(all_copies().find(row), std::string::npos);
  }
}

TEST_F(DoubleWriting, ADeviceThatWritesPagesAtomicallyNeedsNoCopiesAndTearsNone) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    pool.close().value();
    const std::uint32_t atomic_bytes = seed % 2 == 0 ? page_size : page_size / 2;
    const SimulatedDisk disk({.seed = seed, .atomic_write_bytes = atomic_bytes});
    io = {.method_factory = disk.method_factory()};
    reopen();
    change(ascending(0, 40));
    EXPECT_EQ(exists(copies), atomic_bytes < page_size);
    crash();
    disk.restore_power().value();
    reopen();
    for (const BlockNumber block : ascending(0, 40)) ASSERT_TRUE(version_of(block));
  }
}

}  // namespace
}  // namespace pageio::test
