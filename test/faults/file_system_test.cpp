// File systems that lack a feature. Where this one has it, seccomp gives the answer of one without.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <pageio/tape.hpp>

#include "os/page_cache.hpp"
#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class FileSystem : public Rig {
 protected:
  static void forbid_nowait() { forbid_system_call_with(SYS_preadv2, 5, RWF_NOWAIT, EOPNOTSUPP); }

  // Only reads that are taken to reach the device run through the gaps between the pages.
  bool reads_count_as_cold() {
    open_pool(1024);
    file = open_file(path);
    for (const BlockNumber block : ascending(0, 8)) file.pin(block).value();
    const Blocks blocks = ascending(10, 400, 2);
    for (ReadStream pages = file.stream(blocks).value(); pages.next();) {
    }
    return file.stats().io.bytes_read > (8 + blocks.size()) * page_size;
  }

  // The verdict on direct I/O with the smallest pages.
  std::error_code direct_verdict(const std::filesystem::path& place, OpenMode mode) {
    page_bytes = min_page_bytes;
    open_pool(16);
    return code_of(pool.open_file(place, {.mode = mode, .direct = true}));
  }
};

TEST_F(FileSystem, WithoutOTmpfileTakesTapes) {
  in_own_process([&] {
    forbid_system_call_with(SYS_openat, 2, O_TMPFILE & ~O_DIRECTORY, EOPNOTSUPP);
    Tape tape = TapeSet::open({.directory = dir.path()}).value().create_tape().value();
    tape.append(random_bytes(100'000, 1)).value();
    tape.rewind(TapeReading::once).value();
    Bytes back(100'000);
    tape.read(back).value();
    EXPECT_TRUE(back == random_bytes(100'000, 1));
    EXPECT_TRUE(is_empty(dir.path()));
  });
}

TEST_F(FileSystem, WithoutNowaitStillTellsCachedReadsFromColdOnes) {
  make_pages(path, 400, page_size, usual_checksum);
  in_own_process([&] {
    forbid_nowait();
    EXPECT_FALSE(reads_count_as_cold());
  });
  evict_from_page_cache(path);
  in_own_process([&] {
    forbid_nowait();
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    const bool stays_cached = os::is_cached(descriptor, 300 * page_size);
    struct statfs about{};
    ::fstatfs(descriptor, &about);
    EXPECT_EQ(stays_cached, about.f_type == TMPFS_MAGIC);
  });
}

TEST_F(FileSystem, WithoutNowaitAFileWhoseResidencyIsSecretCountsAsCold) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can make another user's file";
  make_pages(path, 400, page_size, usual_checksum);
  permissions(dir.path(), std::filesystem::perms::all);
  in_own_process([&] {
    become_unprivileged();
    forbid_nowait();
    EXPECT_TRUE(reads_count_as_cold());
  });
}

TEST_F(FileSystem, WithoutFlockIsNamedAsTheCause) {
  for (const int error : {ENOLCK, EOPNOTSUPP, ENOSYS}) {
    in_own_process([&] {
      forbid_system_call(SYS_flock, error);
      open(16, 1);
      const auto refused = pool.open_file(dir / "other", {.mode = OpenMode::create});
      EXPECT_EQ(code_of(refused).value(), error);
      EXPECT_THAT(message_of(refused), HasSubstr("its file system refuses flock"));
    });
  }
}

// On a disk with sectors of 4 KiB, as in the matrix, the verdict is a refusal.
TEST_F(FileSystem, ThatReportsNoAlignmentGivesTheSameVerdictOnNewSparseAndFullFiles) {
  make_pages(path, 40, page_size, usual_checksum);
  evict_from_page_cache(path);
  pwrite_bytes(dir / "sparse", 1 << 20, Bytes(page_size, std::byte{1}));
  const std::error_code expected = direct_verdict(path, OpenMode::read_write);
  in_own_process([&] {
    forbid_system_call(SYS_statx, ENOSYS);
    EXPECT_EQ(direct_verdict(path, OpenMode::read_only), expected);
    EXPECT_EQ(direct_verdict(dir / "sparse", OpenMode::read_only), expected);
    EXPECT_EQ(direct_verdict(dir / "new", OpenMode::create), expected);
  });
}

TEST_F(FileSystem, ThatReportsNoAlignmentAndRefusesSmallWritesIsFoundOutOnANewFile) {
  in_own_process([&] {
    forbid_system_call(SYS_statx, ENOSYS);
    forbid_system_call(SYS_pwritev, EINVAL);
    EXPECT_EQ(direct_verdict(path, OpenMode::create), Errc::direct_io_unsupported);
    EXPECT_EQ(code_of(TapeSet::open(
                  {.directory = dir.path(), .block_bytes = min_page_bytes, .direct = true})),
              Errc::direct_io_unsupported);
  });
}

class FileSystemOnAnyMethod : public EveryMethod {};

TEST_P(FileSystemOnAnyMethod, ReservesSpaceOnlyIfAsked) {
  open_pool(16);
  for (const bool reserve : {true, false}) {
    path = dir / (reserve ? "reserved" : "sparse");
    file = pool.open_file(path, {.mode = OpenMode::create, .reserve_space = reserve}).value();
    file.extend(1000).value();
    file.close().value();
    struct stat status{};
    ASSERT_EQ(::stat(path.c_str(), &status), 0);
    EXPECT_EQ(status.st_size, 1000 * page_size);
    EXPECT_EQ(512 * status.st_blocks >= status.st_size, reserve);
  }
}

TEST_P(FileSystemOnAnyMethod, CanBeUnmountedAsSoonAsItsFilesAreClosed) {
  with_private_mounts([&] {
    mount_tmpfs(dir.path());
    std::filesystem::current_path(dir.path());
    open_pool(64);
    std::filesystem::current_path("/");
    for (int round = 0; round < 20; ++round) {
      file = pool.open_file(path, {.mode = OpenMode::create}).value();
      file.grow_to(200).value();
      for (const BlockNumber block : ascending(0, 200, 2)) file.overwrite(block).value();
      file.close().value();
      ASSERT_EQ(::umount(dir.path().c_str()), 0) << "round " << round;
      mount_tmpfs(dir.path());
    }
  });
}

INSTANTIATE_TEST_SUITE_P(On, FileSystemOnAnyMethod,
                         testing::Values(Variant{"sync", {.method = Method::sync}},
                                         Variant{"worker",
                                                 {.method = Method::worker, .io_workers = 3}},
                                         Variant{"io_uring", {.method = Method::io_uring}}),
                         [](const auto& variant) { return variant.param.name; });

}  // namespace
}  // namespace pageio::test
