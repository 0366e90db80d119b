// Each kind of fault strikes each request of a workload in turn.
#include <pageio/simulated_disk.hpp>

#include "examples/kv_workload.hpp"
#include "support/history.hpp"
#include "support/labels.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

struct Strike {
  const char* name;
  DiskFault fault;
  std::error_code error{};  // What callers may be told. Without one, they must notice nothing.
};

class Sweep : public testing::TestWithParam<Strike> {
 protected:
  // Calls `run(disk, folder)` for each n, until the fault finds no nth request to strike.
  void for_every_request(const std::function<void(SimulatedDisk&, const TempDir&)>& run) {
    const Holdings before = holdings();
    for (std::uint64_t nth = 1;; nth += sweep_stride()) {
      SCOPED_TRACE("request " + std::to_string(nth));
      std::uint64_t struck = 0;
      {
        observer = [](const DiskOperation&) {};  // The last one refers to the last run.
        const TempDir folder(in_memory);
        SimulatedDisk disk({.seed = nth, .observer = [&](auto& next) { observer(next); }});
        disk.inject(GetParam().fault, nth);
        ASSERT_NO_THROW(run(disk, folder));
        struck = disk.fault_count();
      }
      ASSERT_FALSE(HasFailure());
      ASSERT_EQ(holdings(), before);
      if (struck > 0) continue;
      EXPECT_GT(nth, 10);
      std::cout << nth - 1 << " requests\n";
      return;
    }
  }

  static bool cuts_power() { return GetParam().fault == DiskFault::power_cut; }

  // Without a failure, nothing.
  static std::optional<Error> failure_of(const std::function<void()>& work) try {
    work();
    return std::nullopt;
  } catch (const BadResultAccess& failure) {
    if (failure.error().code() != Errc::sync_failed) {
      EXPECT_EQ(failure.error().code(), GetParam().error) << failure.what();
    }
    return failure.error();
  }

  void run_history(const SimulatedDisk& disk, HistoryOptions options) {
    options.io.method_factory = disk.method_factory();
    options.threads = 2;            // For their files. They take turns.
    std::optional<History> opened;  // Opening a double-write file takes requests too.
    const bool failed_to_open = failure_of([&] { opened.emplace(options); }).has_value();
    if (failed_to_open && cuts_power()) disk.restore_power().value();
    History& history = opened ? *opened : opened.emplace(options);
    // When the double-write file is reused, a sync can fail with nobody to tell. The pages that
    // this tears then fail their reads too, before the engine learns of it.
    bool struck_a_sync = false;
    observer = [&](const DiskOperation& next) {
      struck_a_sync |= next.fault && next.operation == IoOperation::sync &&
                       next.path.filename().native().starts_with("table");
      if (next.fault != DiskFault::misdirected_write) return;
      history.excuse_lost_write(next.path, next.offset, next.bytes);
    };
    int failures = 0;
    const auto carry_out = [&](const std::function<void()>& work) {
      while ((!cuts_power() || disk.fault_count() == 0) && !HasFailure()) {
        const std::optional<Error> error = failure_of(work);
        if (!error || cuts_power()) return;
        ASSERT_LT(++failures, 100) << error->message();
        history.recover(*error);
      }
    };
    carry_out([&] { history.open_files(); });
    for (std::size_t step = 0; step < (sanitized ? 40 : 300); ++step) {
      carry_out([&] { history.step(step % 2); });
    }
    carry_out([&] { history.scrub(); });

    if (cuts_power()) {
      history.verify_after_power_cut([&] { disk.restore_power().value(); });
    } else if (disk.fault_count() > 0) {
      if (GetParam().error && GetParam().error != Errc::corrupt_page && !failed_to_open) {
        const std::uint64_t counted = history.pool().stats().io.failures;
        EXPECT_TRUE(counted == 1 ||
                    (counted > 1 && struck_a_sync && options.double_write_bytes > 0))
            << counted;
      }
      carry_out(
          [&] { EXPECT_TRUE(can_pin_every_frame_of(history.pool(), history.shared_file())); });
      history.finish();
      EXPECT_THAT(history.pool().requests_in_flight(), testing::IsEmpty());
    }
  }

  std::function<void(const DiskOperation&)> observer = [](const DiskOperation&) {};
};

TEST_P(Sweep, OfAMixedWorkloadInTheSmallestPoolWithTwoSlots) {
  for_every_request([&](const SimulatedDisk& disk, const TempDir& folder) {
    run_history(disk, {.directory = folder.path(),
                       .io = {.max_requests = 2},
                       .seed = 1,
                       .double_write_bytes = 0});
  });
}

TEST_P(Sweep, OfAMixedWorkloadWithLookAhead) {
  for_every_request([&](const SimulatedDisk& disk, const TempDir& folder) {
    run_history(disk, {.directory = folder.path(),
                       .frames = 64,
                       .pages = 100,
                       .seed = 2,
                       .double_write_bytes = 0});
  });
}

class DoubleWriteSweep : public Sweep {};

// The file is reused several times.
TEST_P(DoubleWriteSweep, Invariant13_LeavesNoPageTorn) {
  for_every_request([&](const SimulatedDisk& disk, const TempDir& folder) {
    run_history(
        disk,
        {.directory = folder.path(), .seed = 3, .max_frames = 32, .double_write_bytes = 96 << 10});
  });
}

TEST_P(DoubleWriteSweep, Invariant13_WithDefaultOptionsLeavesNoPageTorn) {
  for_every_request([&](const SimulatedDisk& disk, const TempDir& folder) {
    run_history(disk, {.directory = folder.path(), .seed = 4, .checksums = false});
  });
}

// The backup is of the last checkpoint or the one before, and is copied or renamed into place.
TEST_P(DoubleWriteSweep, Invariant13_NeverChangesAFileThatWasRestoredAfterwards) {
  std::uint64_t run = 0;
  for_every_request([&](const SimulatedDisk& disk, const TempDir& folder) {
    const std::filesystem::path path = folder / "table";
    const FileOptions options{.mode = OpenMode::create,
                              .checksum = ++run % 2 == 0 ? usual_checksum : Checksum::none()};
    const auto open_pool = [](const IoOptions& io) {
      return BufferPool::open({.pool_bytes = 16 * page_size, .page_bytes = page_size, .io = io})
          .value();
    };
    const auto write_versions = [&](const BufferPool& pool, std::uint64_t first,
                                    std::uint64_t end) {
      const File file = pool.open_file(path, options).value();
      file.grow_to(40).value();
      for (std::uint64_t version = first; version < end; ++version) {
        for (const BlockNumber block : ascending(0, 40)) {
          const WriteGuard page = file.write(block).value();
          Label{0, block, version}.write_to(page.bytes());
        }
      }
      file.flush().value();
    };
    std::vector<std::string> backups;
    for (const std::uint64_t version : {1U, 2U}) {
      write_versions(open_pool({.method = Method::sync}), version, version + 1);
      backups.push_back(read_text(path));
    }
    failure_of([&] { write_versions(open_pool({.method_factory = disk.method_factory()}), 3, 6); });
    disk.restore_power().value();

    const std::string& backup = backups[run / 2 % 2];
    write_text(run / 4 % 2 == 0 ? path : folder / "new", backup);
    if (exists(folder / "new")) rename(folder / "new", path);
    const BufferPool pool = open_pool({.method = Method::sync});
    const File file = pool.open_file(path, options).value();
    EXPECT_THAT(file.torn_pages().doubtful, testing::IsEmpty());
    EXPECT_TRUE(read_text(path) == backup);
  });
}

class KvSweep : public Sweep {
 protected:
  void crash_at_every_request(bool page_images);
};

// After its first failure the store crashes, and then loses the power, also while it recovers.
void KvSweep::crash_at_every_request(bool page_images) {
  for_every_request([&](const SimulatedDisk& disk, const TempDir& folder) {
    kv::Options options = small_kv({.method_factory = disk.method_factory()});
    options.background_writer = false;
    options.page_images = page_images;
    options.pool_bytes = 16 * kv::page_bytes;
    options.checkpoint_after_bytes = 40 << 10;
    KvWriter writer{.key_count = 400};
    const auto live = [&](std::uint64_t puts, bool closes) {
      kv::Store store(folder / "db", options);
      ASSERT_TRUE(writer.resume(store));
      for (std::uint64_t i = 0; i < puts; ++i) writer.step(store);
      if (closes) store.close();
    };
    std::uint64_t requests = 0;
    observer = [&](const DiskOperation&) { ++requests; };
    failure_of([&] {
      live(sanitized ? 20 : 110, /*closes=*/false);
      live(sanitized ? 5 : 30, /*closes=*/true);
    });
    if (disk.fault_count() == 0) return;

    if (cuts_power() || requests % 2 == 0) disk.restore_power().value();
    disk.inject(DiskFault::power_cut, 1 + (requests % 23));
    EXPECT_THROW(live(200, /*closes=*/true), BadResultAccess);
    disk.restore_power().value();
    const kv::Store store(folder / "db", options);
    EXPECT_TRUE(writer.resume(store));
    EXPECT_EQ(store.check().keys, pairs_in(store).size());
  });
}

TEST_P(KvSweep, RecoversEveryAcknowledgedWrite) { crash_at_every_request(/*page_images=*/true); }
TEST_P(KvSweep, RecoversWithoutPageImages) { crash_at_every_request(/*page_images=*/false); }

const Strike io_error{"io_error", DiskFault::io_error, make_error_code(std::errc::io_error)};
const Strike power_cut{"power_cut", DiskFault::power_cut, io_error.error};
const Strike no_space{"no_space", DiskFault::no_space,
                      make_error_code(std::errc::no_space_on_device)};

INSTANTIATE_TEST_SUITE_P(
    Of, Sweep,
    testing::Values(io_error, power_cut, no_space, Strike{"interruption", DiskFault::interruption},
                    Strike{"short_transfer", DiskFault::short_transfer},
                    Strike{"delay", DiskFault::delay},
                    Strike{"flipped_bit", DiskFault::flipped_bit, Errc::corrupt_page},
                    Strike{"misdirected_write", DiskFault::misdirected_write, Errc::corrupt_page}),
    [](const auto& strike) { return strike.param.name; });

INSTANTIATE_TEST_SUITE_P(Of, DoubleWriteSweep, testing::Values(io_error, power_cut, no_space),
                         [](const auto& strike) { return strike.param.name; });

INSTANTIATE_TEST_SUITE_P(Of, KvSweep, testing::Values(io_error, power_cut, no_space),
                         [](const auto& strike) { return strike.param.name; });

}  // namespace
}  // namespace pageio::test
