// Limits that are reached give a clear error and no signal, and work goes on once they are lifted.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

using Resources = Rig;

TEST_P(EveryMethod, AFullFileSystemLosesNothing) {
  file_options = {.mode = OpenMode::create, .checksum = usual_checksum};
  const TempDir small;
  path = small / "table.dat";
  with_private_mounts([&] {
    mount_tmpfs(small.path(), "size=1m");
    write_text(path, "");
    resize_file(path, 100 * page_size);  // Sparse, so that writes need space too.
    open(16, 0);
    std::ofstream(small / "ballast") << std::string(2 << 20, 'x');

    EXPECT_EQ(message_of(file.extend(10)),
              path.string() + ": cannot extend: No space left on device");
    BlockNumber changed = 0;
    Result<WriteGuard> page = file.write(0);
    for (; page; page = file.write(changed)) add_to_counter(*std::move(page), ++changed);
    EXPECT_EQ(code_of(page), std::errc::no_space_on_device);
    EXPECT_EQ(code_of(pool.checkpoint()), std::errc::no_space_on_device);
    EXPECT_EQ(code_of(pool.close()), std::errc::no_space_on_device);

    std::filesystem::remove(small / "ballast");
    EXPECT_EQ(file.extend(10).value(), 100);
    pool.checkpoint().value();
    for (BlockNumber block = 0; block < changed; ++block) {
      EXPECT_EQ(stored_counter(path, block), block + 1);
    }
  });
}

TEST_P(EveryMethod, ALimitOnFileSizeCanComeAndGoAtAnyMoment) {
  constexpr std::uint64_t limit_bytes = 20 << 20;  // The pool's memory counts as a file too.
  constexpr BlockNumber first = limit_bytes / page_size;
  file_options.mode = OpenMode::create;
  write_text(path, "");
  resize_file(path, limit_bytes + (100 * page_size));
  in_own_process([&] {
    std::optional<SoftLimit> limit(std::in_place, RLIMIT_FSIZE, limit_bytes);
    open(64, 0);
    EXPECT_THAT(message_of(file.extend(1)), HasSubstr("RLIMIT_FSIZE"));
    add_to_counter(file.write(first).value());
    EXPECT_THAT(message_of(file.flush()), HasSubstr("RLIMIT_FSIZE"));

    limit.reset();
    for (const BlockNumber block : ascending(first + 1, first + 100)) {
      add_to_counter(file.overwrite(block).value());
    }
    limit.emplace(RLIMIT_FSIZE, limit_bytes);  // With writes under way.
    EXPECT_EQ(code_of(file.flush()), std::errc::file_too_large);
    limit.reset();
    pool.close().value();
    for (const BlockNumber block : ascending(first, first + 100)) {
      EXPECT_EQ(stored_counter(path, block), 1);
    }
  });
}

TEST_F(Resources, WorkersThatALimitKeepsFromStartingComeBackWhenItIsLifted) {
  for (const auto& kind :
       {std::pair(RLIMIT_NOFILE, "RLIMIT_NOFILE"), {RLIMIT_NPROC, "RLIMIT_NPROC"}}) {
    in_own_process([&] {
      const auto [resource, name] = kind;
      make_pages(path, 8, page_size, usual_checksum);
      permissions(dir.path(), std::filesystem::perms::all);
      io = {.method = Method::worker, .io_workers = 1, .always_offload = true};
      io.worker_path = dir / "worker";
      std::filesystem::copy_file(REAL_WORKER, io.worker_path,
                                 std::filesystem::copy_options::skip_existing);
      become_unprivileged();
      open_pool(16);
      file = open_file(path);
      const int worker = pool.stats().workers.process_ids.at(0);
      {
        const SoftLimit limit(resource, resource == RLIMIT_NOFILE ? 4 : 0);
        EXPECT_THAT(message_of(BufferPool::open(pool_options)), HasSubstr(name));
        ::kill(worker, SIGKILL);
        const Result<Pin> refused = file.pin(0);
        EXPECT_EQ(code_of(refused), Errc::worker_failed);
        EXPECT_THAT(message_of(refused), HasSubstr(name));
      }
      wait_until([&] { return file.pin(0).has_value(); });
      EXPECT_TRUE(scans(ascending(0, 8)));
    });
  }
}

TEST_F(Resources, ACreateNewThatFailsForAnyLackOfDescriptorsLeavesNoFile) {
  open_pool(16);
  int failures = 0;
  for (std::uint64_t descriptors = 3;; ++descriptors, ++failures) {
    const SoftLimit limit(RLIMIT_NOFILE, descriptors);
    const auto opened = pool.open_file(path, {.mode = OpenMode::create_new});
    if (opened) break;
    ASSERT_EQ(code_of(opened), std::errc::too_many_files_open);
    ASSERT_FALSE(exists(path));
  }
  EXPECT_GE(failures, 2);  // For the file, and for its directory.
}

TEST_F(Resources, Invariant11_WorkersAreLookedAfterWhileNoDescriptorIsFree) {
  in_own_process([&] {
    io = {.method = Method::worker, .io_workers = 3, .always_offload = true};
    open(64, 100);
    const SoftLimit limit(RLIMIT_NOFILE, 3);
    ::kill(pool.stats().workers.process_ids.at(0), SIGSTOP);
    BlockNumber block = 0;
    wait_until([&] {
      file.pin(block++ % 100).value();
      file.drop_clean_pages().value();
      return pool.stats().workers.replaced > 0;
    });
  });
}

TEST_F(Resources, AutomaticNeedsNoProcessAndNoThread) {
  permissions(dir.path(), std::filesystem::perms::all);
  in_own_process([&] {
    become_unprivileged();
    const SoftLimit limit(RLIMIT_NPROC, 0);
    io = {};
    file_options.mode = OpenMode::create;
    open(256, 300);
    evict_from_page_cache(path);
    EXPECT_TRUE(scans(ascending(0, 300)));
    add_to_counter(file.overwrite(0).value());
    add_to_counter(file.overwrite(2).value());
    file.close().value();
    EXPECT_EQ(stored_counter(path, 2), 1);
  });
}

TEST_F(Resources, WorkerThreadsLeaveMostOfALimitToTheHost) {
  make_pages(path, 4000, page_size, usual_checksum);
  permissions(dir.path(), std::filesystem::perms::all);
  in_own_process([&] {
    become_unprivileged();
    const SoftLimit limit(RLIMIT_NPROC, 192);
    io = {.method = Method::worker, .worker_threads = true, .always_offload = true};
    open_pool(4000);
    evict_from_page_cache(path);
    file = open_file(path);
    EXPECT_TRUE(scans(shuffled(ascending(0, 4000, 3), 1), {.all_needed = true}));
    const std::filesystem::directory_iterator threads("/proc/self/task");
    EXPECT_LE(std::ranges::distance(threads), (192 / 8) + 10);
  });
}

// Whether rings count as locked memory depends on the kernel. Where they do, it says ENOMEM.
TEST_F(Resources, With64KibOfLockedMemoryIoUringWorksOrSaysWhyNot) {
  if (!BufferPool::open({.io = {.method = Method::io_uring}}))
    SKIP_FOR_MISSING_FEATURE("no io_uring");
  make_pages(path, 100, page_size, usual_checksum);
  permissions(dir.path(), std::filesystem::perms::all);
  in_own_process([&] {
    become_unprivileged();
    const SoftLimit limit(RLIMIT_MEMLOCK, 64 << 10);
    for (const bool refused : {false, true}) {
      if (refused) forbid_system_call(SYS_io_uring_setup, ENOMEM);
      io = {};
      open_pool(64);
      file = open_file(path);
      EXPECT_TRUE(scans(ascending(0, 100)));
      if (!refused && pool.effective().method == Method::io_uring) continue;
      EXPECT_THAT(pool.effective().reason, HasSubstr("RLIMIT_MEMLOCK"));
      EXPECT_THAT(message_of(BufferPool::open({.io = {.method = Method::io_uring}})),
                  HasSubstr("ulimit -l, is low): use the worker method"));
    }
  });
}

TEST_P(EveryMethod, DirectIoOnTmpfsOrWithSmallPagesWorksOrNamesTheAlignment) {
  const TempDir on_tmpfs(in_memory);
  file_options = {.mode = OpenMode::create, .direct = true, .checksum = usual_checksum};
  page_bytes = min_page_bytes;
  open_pool(16);
  for (const std::filesystem::path& place : {dir / "small", on_tmpfs / "small"}) {
    path = place;
    Result<File> opened = pool.open_file(path, file_options);
    if (!opened) {
      EXPECT_EQ(code_of(opened), Errc::direct_io_unsupported);
      EXPECT_THAT(message_of(opened), testing::ContainsRegex("alignment|refuses direct I/O"));
      continue;
    }
    file = *std::move(opened);
    file.extend(40).value();
    for (const BlockNumber block : ascending(0, 40, 3)) add_to_counter(file.write(block).value());
    file.flush().value();
    file.drop_clean_pages().value();
    EXPECT_TRUE(scans(ascending(0, 40)));
  }
}

TEST_P(EveryMethod, Invariant7_AHundredStreamsShareAPoolOf128Frames) {
  open(128, 1000);
  on_threads(4, [&](std::size_t thread) {
    constexpr std::size_t length = 60;
    std::vector<Blocks> lists;
    std::vector<ReadStream> streams;
    for (std::size_t i = 25 * thread; i < 25 * (thread + 1); ++i) {
      lists.push_back(i % 2 == 0 ? ascending(9 * i, (9 * i) + length)
                                 : random_blocks(length, 1000, i));
      streams.push_back(file.stream(lists.back()).value());
    }
    std::vector<Pin> held(streams.size());  // Each stream's consumer keeps its page.
    for (std::size_t turn = 0; turn < length * streams.size(); ++turn) {
      const std::size_t i = turn % streams.size();
      ReadGuard page = next_of(streams[i]).value().read();
      ASSERT_TRUE(is_page(page, lists[i][turn / streams.size()]));
      held[i] = std::move(page).unlatch();
    }
  });
  EXPECT_TRUE(can_pin_every_frame());
}

}  // namespace
}  // namespace pageio::test
