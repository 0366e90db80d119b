// Pools and files that cannot be opened.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

using Opening = Rig;

TEST_F(Opening, BadSizesSayWhatIsValid) {
  EXPECT_THAT(message_of(BufferPool::open({.pool_bytes = 0})), HasSubstr("4 << 30 overflows"));
  EXPECT_THAT(message_of(BufferPool::open({.pool_bytes = std::size_t{15} * 8192})),
              HasSubstr("at least 16 pages"));
  for (const std::size_t bytes : {0U, 512U, 3000U, 131072U}) {
    EXPECT_THAT(message_of(BufferPool::open({.page_bytes = bytes})),
                HasSubstr("a power of two from 1024 to 65536"));
  }
}

TEST_F(Opening, APoolLargerThanMemoryIsRefused) {
  for (const std::size_t bytes : {usable_memory_bytes(), ~std::size_t{0}}) {
    const auto refused = BufferPool::open({.pool_bytes = bytes});
    EXPECT_EQ(code_of(refused), Errc::out_of_memory);
    EXPECT_THAT(message_of(refused), HasSubstr("use a smaller pool"));
  }
}

TEST_F(Opening, LimitsOnFileSizeAndDescriptorsAreNamedAndRaiseNoSignal) {
  in_own_process([&] {
    file_options.mode = OpenMode::read_write;
    open(16, 300);
    const rlimit small{.rlim_cur = 1 << 20, .rlim_max = 1 << 20};
    ::setrlimit(RLIMIT_FSIZE, &small);
    EXPECT_THAT(message_of(BufferPool::open()), HasSubstr("RLIMIT_FSIZE"));
    EXPECT_EQ(code_of(file.extend(1000)), std::errc::file_too_large);
    EXPECT_EQ(file.block_count(), 300);
    file.write(299).value().mark_dirty();
    EXPECT_EQ(code_of(pool.checkpoint()), std::errc::file_too_large);

    rlimit usual{};
    ::getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{.rlim_cur = 3, .rlim_max = usual.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &none);
    const auto refused = pool.open_file(dir / "other", {.mode = OpenMode::create});
    ::setrlimit(RLIMIT_NOFILE, &usual);
    EXPECT_THAT(message_of(refused), HasSubstr("limit of 3 descriptors (RLIMIT_NOFILE)"));
  });
}

TEST_F(Opening, WhatIsNoRegularFileIsNamed) {
  open_pool(16);
  EXPECT_EQ(message_of(pool.open_file(path)),
            path.string() + ": cannot open: No such file or directory");
  for (const OpenMode mode : {OpenMode::read_only, OpenMode::read_write}) {
    EXPECT_THAT(message_of(pool.open_file(dir.path(), {.mode = mode})),
                HasSubstr("is a directory"));
  }
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(code_of(pool.open_file(path)), Errc::not_a_file);
}

TEST_F(Opening, AnUnreadableFileIsNamed) {
  write_text(path, "secret");
  std::filesystem::permissions(path, std::filesystem::perms::none);
  in_own_process([&] {
    if (::geteuid() == 0) {
      ASSERT_EQ(::setuid(65534), 0);
    }
    open_pool(16);
    EXPECT_EQ(code_of(pool.open_file(path)), std::errc::permission_denied);
  });
}

TEST_F(Opening, DirectIoThatTheFileSystemRefusesIsNamed) {
  open_pool(16);
  const auto refused = pool.open_file("/proc/self/status", {.direct = true});
  EXPECT_EQ(code_of(refused), Errc::direct_io_unsupported);
  EXPECT_THAT(message_of(refused), HasSubstr("refuses direct I/O"));
}

TEST_F(Opening, AChecksumMustFitThePage) {
  open(16, 1);
  file = {};
  EXPECT_TRUE(pool.open_file(path, {.checksum = Checksum::crc32c(page_size - 4)}));
  for (const std::uint32_t offset : {std::uint32_t{page_size - 3}, ~0U}) {
    EXPECT_EQ(code_of(pool.open_file(path, {.checksum = Checksum::crc32c(offset)})),
              Errc::invalid_argument);
  }
}

TEST_F(Opening, AFileIsOpenOnlyOnceUnderAnyName) {
  open(16, 1);
  std::filesystem::create_hard_link(path, dir / "alias");
  EXPECT_EQ(code_of(pool.open_file(dir / "alias")), Errc::already_open);
  EXPECT_TRUE(is_page(file.pin(0), 0));
  file = {};
  EXPECT_TRUE(pool.open_file(dir / "alias"));
}

TEST_F(Opening, ANewFileWithTheInodeOfAClosingOneIsNotTakenForIt) {
  open_pool(16);
  on_threads(4, [&](std::size_t index) {
    for (int i = 0; i < 300; ++i) {
      const auto made = pool.open_file(dir / std::to_string(index), {.mode = OpenMode::create_new});
      ASSERT_TRUE(made) << message_of(made);
      std::filesystem::remove(made->path());
    }
  });
}

TEST_F(Opening, AWriterLocksOutWritersAndReaders) {
  file_options.mode = OpenMode::create;
  open(16, 3);
  EXPECT_EQ(file.block_count(), 3);  // Opening did not truncate.
  const BufferPool other =
      BufferPool::open({.pool_bytes = 1 << 20, .page_bytes = page_size}).value();
  EXPECT_EQ(code_of(other.open_file(path, file_options)), Errc::locked);
  EXPECT_EQ(code_of(other.open_file(path, {.mode = OpenMode::create_new})), std::errc::file_exists);
  EXPECT_THAT(message_of(other.open_file(path)), HasSubstr("a reader could get stale pages"));
  EXPECT_TRUE(other.open_file(path, {.lock = false}));
  file.close().value();
  EXPECT_TRUE(other.open_file(path, file_options));
}

TEST_F(Opening, ReadersShareAFileAndLockOutAWriter) {
  open(16, 3);
  const BufferPool other = BufferPool::open({.pool_bytes = 1 << 20}).value();
  EXPECT_TRUE(other.open_file(path));
  EXPECT_EQ(code_of(other.open_file(path, {.mode = OpenMode::read_write})), Errc::locked);
}

TEST_F(Opening, ANewFileGetsThePermissionsThatWereAskedFor) {
  using std::filesystem::perms;
  open_pool(16);
  pool.open_file(path, {.mode = OpenMode::create, .permissions = perms{0600}}).value();
  EXPECT_EQ(status(path).permissions(), perms{0600});
  EXPECT_EQ(code_of(pool.open_file(dir / "other",
                                   {.mode = OpenMode::create, .permissions = perms::unknown})),
            Errc::invalid_argument);
}

TEST_F(Opening, WaitsForALeaseToBeGivenUp) {
  make_pages(path, 3, page_size, {});
  in_own_process([&] {
    (void)std::signal(SIGIO, SIG_IGN);
    open_pool(16);
    const int holder = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (::fcntl(holder, F_SETLEASE, F_RDLCK) != 0) GTEST_SKIP() << "there are no leases here";
    std::jthread opener([&] { EXPECT_TRUE(pool.open_file(path, {.mode = OpenMode::read_write})); });
    wait_until([&] { return ::fcntl(holder, F_GETLEASE) == F_UNLCK; });  // It has been asked for.
    wait_until_others_sleep();
    ::close(holder);
  });
}

TEST_F(Opening, ACreateNewThatFailsRemovesItsOwnFileAndNoOther) {
  tap.attach_error = Error(Errc::busy);
  io = tap.on(io);
  open_pool(16);
  EXPECT_EQ(code_of(pool.open_file(path, {.mode = OpenMode::create_new})), Errc::busy);
  EXPECT_FALSE(exists(path));
  write_text(path, "");
  EXPECT_EQ(code_of(pool.open_file(path, {.mode = OpenMode::create_new})), std::errc::file_exists);
  EXPECT_EQ(code_of(pool.open_file(path, {.mode = OpenMode::create})), Errc::busy);
  EXPECT_TRUE(exists(path));
}

TEST_F(Opening, FiveThousandFilesCanBeOpenAndWritten) {
  constexpr std::size_t count = sanitized ? 300 : 5000;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < count + 200) GTEST_SKIP() << "the limit on descriptors is too low";
  const TempDir folder(in_memory);
  in_own_process([&] {
    limit.rlim_cur = count + 200;
    ::setrlimit(RLIMIT_NOFILE, &limit);
    io = {.method = Method::worker};
    file_options.mode = OpenMode::create;
    open_pool(64);
    std::vector<File> files;
    for (std::size_t i = 0; i < count; ++i) {
      const File& added = files.emplace_back(open_file(folder / std::to_string(i)));
      const WriteGuard page = added.overwrite(added.extend(1).value()).value();
      page.bytes()[100] = static_cast<std::byte>(i);
    }
    pool.checkpoint().value();
    for (std::size_t i = 0; i < count; ++i) {
      const ReadGuard page = files[i].read(0).value();
      ASSERT_EQ(page.bytes()[100], static_cast<std::byte>(i));
    }
    pool.close().value();
  });
}

TEST_F(Opening, AReadOnlyFileRefusesChanges) {
  open(16, 1);
  EXPECT_EQ(code_of(file.write(0)), Errc::read_only);
  EXPECT_EQ(code_of(file.pin(0).value().write()), Errc::read_only);
  EXPECT_EQ(code_of(file.pin(0).value().try_write()), Errc::read_only);
  EXPECT_EQ(code_of(file.overwrite(0)), Errc::read_only);
  EXPECT_EQ(code_of(file.extend(1)), Errc::read_only);
  EXPECT_EQ(code_of(file.grow_to(2)), Errc::read_only);
  EXPECT_EQ(code_of(file.truncate(0)), Errc::read_only);
}

}  // namespace
}  // namespace pageio::test
