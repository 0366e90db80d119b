// The simulated disk does the harm that it promises, and no other.
#include <pageio/simulated_disk.hpp>

#include <set>

#include "support/history.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Simulating : public Rig {
 protected:
  // A new disk, and a new file of four pages.
  void start(std::uint64_t seed) {
    crash();
    std::filesystem::remove(path);
    disk = SimulatedDisk({.seed = seed});
    io = {.method_factory = disk.method_factory()};
    file_options.mode = OpenMode::create;
    file_options.repair_torn_pages = false;
    open(16, 0);
    file.extend(4).value();
  }

  void fill(BlockNumber block, int value) const {
    const WriteGuard page = file.overwrite(block).value();
    std::ranges::fill(page.bytes(), static_cast<std::byte>(value));
  }

  // A digit for each sector.
  [[nodiscard]] std::string stored(BlockNumber block) const {
    const Bytes page = pread_bytes(path, block * page_size, page_size);
    std::string sectors;
    for (std::size_t at = 0; at < page_size; at += 512) {
      EXPECT_EQ(page[at + 4], page[at + 511]);
      sectors += std::to_string(std::to_integer<int>(page[at + 4]));
    }
    return sectors;
  }

  void reboot() {
    crash();
    disk.restore_power().value();
  }

  SimulatedDisk disk;
};

TEST_F(Simulating, APowerCutOrAFailedSyncKeepsLosesOrTearsOnlyWhatWasUnsynced) {
  for (const DiskFault fault : {DiskFault::power_cut, DiskFault::io_error}) {
    std::set<std::string> outcomes;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      start(seed);
      fill(0, 1);
      fill(1, 1);
      file.flush().value();
      fill(1, 2);
      disk.inject(fault, /*nth=*/2);  // The write, and then the sync.
      EXPECT_EQ(file.flush().error().operation(), "sync");
      if (fault == DiskFault::power_cut) reboot();
      EXPECT_EQ(stored(0), "11111111");
      EXPECT_THAT(stored(1), testing::MatchesRegex("[12]{8}"));
      outcomes.insert(stored(1));
    }
    EXPECT_THAT(outcomes, testing::IsSupersetOf({"11111111", "22222222"}));
    EXPECT_GT(outcomes.size(), 2);
  }
}

TEST_F(Simulating, APowerCutMayTakeAFilesSizeOrItsName) {
  std::set<std::uintmax_t> sizes;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    start(seed);
    file.extend(1).value();
    reboot();
    std::error_code absent;
    sizes.insert(file_size(path, absent));
  }
  EXPECT_THAT(sizes, testing::ElementsAre(0, 4 * page_size, 5 * page_size, ~std::uintmax_t{0}));
}

TEST_F(Simulating, Invariant10_ASuccessorMakesTheNameDurableThatTheCreatorDidNot) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    start(seed);
    file.discard().value();
    pool.open_file(path, {.mode = OpenMode::read_write}).value().flush().value();
    reboot();
    EXPECT_TRUE(exists(path));
  }
}

TEST_F(Simulating, APoolThatLostItsPowerStaysDead) {
  start(1);
  file.flush().value();
  disk.cut_power();
  EXPECT_EQ(code_of(file.extend(1)), std::errc::io_error);
  disk.restore_power().value();
  EXPECT_EQ(code_of(file.extend(1)), std::errc::io_error);
  open_pool(16);
  EXPECT_EQ(open_file(path).extend(1).value(), 4);
}

TEST_F(Simulating, AFlippedBitIsPassingInAReadAndLastingInAWrite) {
  start(1);
  fill(0, 1);
  disk.inject(DiskFault::flipped_bit);
  file.flush().value();
  fill(1, 1);
  file.flush().value();
  file.drop_clean_pages().value();
  disk.inject(DiskFault::flipped_bit);
  EXPECT_EQ(code_of(file.pin(1)), Errc::corrupt_page);
  EXPECT_TRUE(file.pin(1));
  EXPECT_EQ(code_of(file.pin(0)), Errc::corrupt_page);
  EXPECT_EQ(disk.fault_count(), 2);
}

TEST_F(Simulating, AfterAFailedSyncNoPageIsReadThatMightBeStale) {
  start(1);
  fill(0, 1);
  disk.inject(DiskFault::io_error, /*nth=*/2);
  EXPECT_FALSE(file.flush());
  EXPECT_TRUE(file.pin(0));
  file.drop_clean_pages().value();
  EXPECT_EQ(code_of(file.pin(0)), Errc::sync_failed);
}

TEST_F(Simulating, RequestsCompleteOutOfOrderAndADelayedOneOnlyWhenAwaited) {
  io = tap.on({.method_factory = disk.method_factory()});
  open(256, 400);
  std::vector<std::uint64_t> completed;
  std::uint64_t awaited = 0;
  tap.before_wait = [&](const IoRequest& request) { awaited = request.offset; };
  bool all_delayed = false;
  tap.on_completion = [&](const IoRequest& request, IoCompletion&) {
    completed.push_back(request.offset);
    EXPECT_TRUE(!all_delayed || request.offset == awaited);
  };
  EXPECT_TRUE(scans(ascending(0, 400, 4)));
  EXPECT_FALSE(std::ranges::is_sorted(completed));
  disk.set_fault_rate(DiskFault::delay, 1);
  all_delayed = true;
  EXPECT_TRUE(scans(ascending(2, 400, 4)));
}

TEST(SimulatedDisks, ReplayARunFromItsSeed) {
  const TempDir folder(in_memory);
  const auto run = [&](std::uint64_t seed) {
    std::filesystem::remove_all(folder / "run");
    std::filesystem::create_directory(folder / "run");
    std::vector<DiskOperation> seen;
    const SimulatedDisk disk(
        {.seed = seed, .observer = [&](const DiskOperation& next) { seen.push_back(next); }});
    for (const DiskFault fault :
         {DiskFault::interruption, DiskFault::short_transfer, DiskFault::delay}) {
      disk.set_fault_rate(fault, 0.1);
    }
    {
      History history({.directory = folder / "run",
                       .io = {.method_factory = disk.method_factory()},
                       .frames = 64,
                       .pages = 200});
      history.open_files();
      for (int step = 0; step < 500; ++step) history.step(0);
    }
    disk.restore_power().value();
    return std::pair(seen, read_text(folder / "run" / "table0"));
  };
  const auto first = run(1);
  EXPECT_TRUE(first == run(1));
  EXPECT_TRUE(first.first != run(2).first);
}

}  // namespace
}  // namespace pageio::test
