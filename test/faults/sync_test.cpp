// What the kernel is really asked to sync, seen at the system call.
#include <unistd.h>

#include <mutex>

#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Paths = std::vector<std::filesystem::path>;

class Syncing : public EveryMethod {
 protected:
  // Runs `body` with a pool whose syncs go through `answer`.
  void watch(const std::function<void()>& body) {
    file_options.mode = OpenMode::create;
    const auto note = [&](const std::filesystem::path& of) {
      if (of.filename() == "pageio.copies") return 0;
      const std::scoped_lock lock(mutex);
      synced.push_back(of);
      if (of == path) counter_when_synced = stored_counter(path, 0);
      return of == doomed ? EIO : 0;
    };
    const bool supported = intercept_syncs(note, [&] {
      open_pool(16);
      EXPECT_NO_THROW(body());
      crash();
    });
    if (!supported) GTEST_SKIP() << "this kernel has no seccomp notifications";
  }

  // The syncs since the last call.
  Paths take_synced() {
    const std::scoped_lock lock(mutex);
    return std::exchange(synced, {});
  }

  void fail_syncs_of(const std::filesystem::path& place) {
    const std::scoped_lock lock(mutex);
    doomed = place;
  }

  [[nodiscard]] File dirty_file(const std::filesystem::path& place) {
    File opened = open_file(place);
    take_synced();  // That of the name of a new double-write file.
    opened.grow_to(1).value();
    add_to_counter(opened.write(0).value());
    return opened;
  }

  const std::filesystem::path folder = canonical(dir.path());
  std::atomic<std::uint64_t> counter_when_synced = 0;
  std::mutex mutex;
  Paths synced;
  std::filesystem::path doomed;
};

TEST_P(Syncing, Invariant10_EachCallSyncsTheFileAfterItsWritesAndThenItsDirectory) {
  path = folder / "table";
  const std::array<std::function<Result<void>()>, 4> calls{
      [&] { return pool.checkpoint(); }, [&] { return file.flush(); }, [&] { return file.close(); },
      [&] { return pool.close(); }};
  watch([&] {
    std::uint64_t counter = 0;
    for (const auto& call : calls) {
      (void)file.discard();
      file = dirty_file(path);
      call().value();
      EXPECT_THAT(take_synced(), ElementsAre(path, folder));
      EXPECT_EQ(counter_when_synced, ++counter);
    }
  });
}

TEST_P(Syncing, Invariant10_AnEvictedChangeAndAChangeOfSizeAreSyncedAndNothingElse) {
  watch([&] {
    file = dirty_file(folder / "a");
    file.grow_to(40).value();
    pool.checkpoint().value();
    take_synced();
    const auto synced_by_checkpoint = [&] { return pool.checkpoint().value(), take_synced(); };
    EXPECT_THAT(synced_by_checkpoint(), IsEmpty());
    add_to_counter(file.write(0).value());
    EXPECT_TRUE(can_pin_every_frame());
    EXPECT_THAT(synced_by_checkpoint(), ElementsAre(folder / "a"));
    file.extend(1).value();
    EXPECT_THAT(synced_by_checkpoint(), ElementsAre(folder / "a"));
    file.truncate(1).value();
    EXPECT_THAT(synced_by_checkpoint(), ElementsAre(folder / "a"));
  });
}

TEST_P(Syncing, Invariant10_TheKernelsFailureReachesTheCallerAndIsFinal) {
  watch([&] {
    file = dirty_file(folder / "a");
    fail_syncs_of(folder / "a");
    EXPECT_EQ(code_of(pool.checkpoint()), std::errc::io_error);
    fail_syncs_of({});
    EXPECT_EQ(code_of(pool.checkpoint()), Errc::sync_failed);
  });
}

TEST_P(Syncing, Invariant10_ADirectoryIsSyncedOnceForAllThatWereOpenedThereSince) {
  create_directory(folder / "sub");
  watch([&] {
    std::vector<File> files;
    for (const char* name : {"a", "sub/b", "c", "sub/d"}) files.push_back(open_file(folder / name));
    EXPECT_EQ(std::ranges::count(open_descriptors(::getpid()), folder.string()), 1);
    EXPECT_THAT(take_synced(), ElementsAre(folder, folder / "sub"));  // For the double-write files.
    pool.checkpoint().value();
    EXPECT_THAT(take_synced(),
                UnorderedElementsAre(folder / "a", folder, folder / "sub/b", folder / "sub",
                                     folder / "c", folder / "sub/d"));
    files.push_back(open_file(folder / "e"));
    files.push_back(open_file(folder / "f"));
    files[4].flush().value();
    files.push_back(open_file(folder / "g"));
    pool.checkpoint().value();
    EXPECT_THAT(take_synced(),
                UnorderedElementsAre(folder / "e", folder, folder / "f", folder / "g", folder));
  });
}

TEST_P(Syncing, Invariant10_AFailedSyncOfADirectoryFailsAllItsNewFilesAndNoOthers) {
  watch([&] {
    const File earlier = dirty_file(folder / "earlier");
    earlier.flush().value();
    const File first = dirty_file(folder / "first");
    const File second = dirty_file(folder / "second");
    fail_syncs_of(folder);
    EXPECT_THAT(message_of(first.flush()), HasSubstr("cannot sync the directory"));
    fail_syncs_of({});
    EXPECT_TRUE(dirty_file(folder / "later").flush());
    EXPECT_EQ(code_of(second.flush()), std::errc::io_error);
    EXPECT_EQ(code_of(second.flush()), Errc::sync_failed);
    EXPECT_TRUE(earlier.flush());
  });
}

TEST_P(Syncing, Invariant10_NeedsNeitherADescriptorNorTheDirectorysOldName) {
  create_directory(folder / "old");
  watch([&] {
    File first = dirty_file(folder / "old/first");
    const File second = dirty_file(folder / "old/second");
    std::filesystem::rename(folder / "old", folder / "new");
    const SoftLimit limit(RLIMIT_NOFILE, 3);
    EXPECT_EQ(message_of(first.close()), "success");
    EXPECT_EQ(message_of(pool.checkpoint()), "success");
    EXPECT_EQ(message_of(pool.close()), "success");
    EXPECT_THAT(take_synced(),
                ElementsAre(folder / "new/first", folder / "new", folder / "new/second"));
  });
}

INSTANTIATE_TEST_SUITE_P(
    On, Syncing,
    testing::Values(Variant{"sync", {.method = Method::sync}},
                    Variant{"worker", {.method = Method::worker, .always_offload = true}},
                    Variant{"worker_threads", {.method = Method::worker, .worker_threads = true}},
                    Variant{"io_uring", {.method = Method::io_uring}},
                    Variant{"io_uring_direct", {.method = Method::io_uring}, true}),
    [](const auto& variant) { return variant.param.name; });

}  // namespace
}  // namespace pageio::test
