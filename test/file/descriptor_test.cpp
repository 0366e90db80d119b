// Files that are opened from the caller's descriptor, and the host's own locks on files.
#include "os/descriptor.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

os::Descriptor open_plainly(const std::filesystem::path& path, int flags) {
  return os::Descriptor::adopt(::open(path.c_str(), flags | O_CLOEXEC), "open").value();
}

// An OFD lock meets the POSIX locks of its own process too, so it can tell if they are still there.
bool lock_call(const os::Descriptor& descriptor, int command) {
  struct flock whole{};
  whole.l_type = F_WRLCK;
  return ::fcntl(descriptor.get(), command, &whole) == 0 && whole.l_type == F_WRLCK;
}

TEST_P(EveryMethod, ABorrowedDescriptorKeepsItsFlagsAndTheProcessItsLocks) {
  make_pages(path, 40, page_size, usual_checksum);
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  const int flags = ::fcntl(mine.get(), F_GETFL);
  ASSERT_TRUE(lock_call(mine, F_SETLK));
  open_pool(64);
  file_options.mode = OpenMode::read_write;
  file = pool.open_descriptor(mine.get(), file_options).value();
  EXPECT_EQ(file.path(), canonical(path));
  EXPECT_EQ(code_of(pool.open_descriptor(mine.get(), file_options)), Errc::already_open);
  EXPECT_EQ(code_of(pool.open_file(path)), Errc::already_open);

  for (ReadStream pages = file.stream(ascending(0, 40)).value(); const auto pin = pages.next();)
    pin->value();
  file.overwrite(file.extend(1).value()).value().release();
  pool.close().value();
  EXPECT_EQ(::fcntl(mine.get(), F_GETFL), flags);
  EXPECT_TRUE(lock_call(mine, F_OFD_GETLK));
  EXPECT_EQ(file_size(path), 41 * page_size);
}

class Borrowing : public Rig {};

TEST_F(Borrowing, OnlyAWriterThatTakesTheLockIsKeptOut) {
  make_pages(path, 4, page_size, usual_checksum);
  const os::Descriptor other = open_plainly(path, O_RDWR);
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  const auto is_locked = [&] { return ::flock(other.get(), LOCK_EX | LOCK_NB) != 0; };
  open_pool(16);
  file = pool.open_descriptor(mine.get(), {.mode = OpenMode::read_write}).value();
  EXPECT_TRUE(is_locked());
  file.close().value();

  ASSERT_EQ(::flock(mine.get(), LOCK_EX | LOCK_NB), 0);
  const FileOptions unlocked{.mode = OpenMode::read_write, .lock = false};
  pool.open_descriptor(mine.get(), unlocked).value().close().value();
  pool.open_file(path, unlocked).value().close().value();
  EXPECT_TRUE(is_locked());
}

TEST_F(Borrowing, OfThreadsThatOpenOnePathTheLosersDropNoLock) {
  make_pages(path, 4, page_size, usual_checksum);
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  open_pool(16);
  for (int round = 0; round < 100; ++round) {
    ASSERT_TRUE(lock_call(mine, F_SETLK));
    std::array<File, 2> files;
    on_threads(files.size(),
               [&](std::size_t i) { files.at(i) = pool.open_file(path).value_or(File()); });
    ASSERT_TRUE(lock_call(mine, F_OFD_GETLK));
  }
}

TEST_F(Borrowing, ADescriptorThatIsUnfitIsRefusedAndLeftOpen) {
  make_pages(path, 4, page_size, usual_checksum);
  open_pool(16);
  const auto refusal = [&](const std::filesystem::path& of, int flags, OpenMode mode) {
    const os::Descriptor mine = open_plainly(of, flags);
    std::string message = message_of(pool.open_descriptor(mine.get(), {.mode = mode}));
    EXPECT_GE(::fcntl(mine.get(), F_GETFL), 0);
    return message;
  };
  EXPECT_THAT(refusal(path, O_RDONLY, OpenMode::read_write), HasSubstr("not open for writing"));
  EXPECT_THAT(refusal(path, O_WRONLY, OpenMode::read_write), HasSubstr("not open for reading"));
  EXPECT_THAT(refusal(path, O_PATH, OpenMode::read_only), HasSubstr("not open for reading"));
  EXPECT_THAT(refusal(path, O_RDWR | O_APPEND, OpenMode::create), HasSubstr("O_APPEND"));
  EXPECT_THAT(refusal(path, O_RDONLY | O_NONBLOCK, OpenMode::read_only), HasSubstr("O_NONBLOCK"));
  EXPECT_THAT(refusal(path, O_RDWR, OpenMode::create_new), HasSubstr("create_new"));
  EXPECT_THAT(refusal(dir.path(), O_RDONLY, OpenMode::read_only), HasSubstr("directory"));
  EXPECT_EQ(code_of(pool.open_descriptor(-1)), std::errc::bad_file_descriptor);
  EXPECT_EQ(code_of(pool.open_descriptor(1 << 24)), std::errc::bad_file_descriptor);
  EXPECT_EQ(file_size(path), 4 * page_size);
}

TEST_P(EveryMethod, NoOpeningOrClosingDropsAPosixLockOrPilesUpDescriptors) {
  make_pages(path, 40, page_size, usual_checksum);
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  const Holdings before = holdings();
  ASSERT_TRUE(lock_call(mine, F_SETLK));
  open_pool(64);
  std::size_t descriptors = 0;
  for (int round = 0; round < 3; ++round) {
    for (const OpenMode mode : {OpenMode::read_only, OpenMode::read_write}) {
      file_options.mode = mode;
      file = open_file(path);
      for (ReadStream pages = file.stream(ascending(0, 40)).value(); const auto pin = pages.next();)
        pin->value();
      round == 0 ? file.close().value() : void(file = {});
    }
    EXPECT_FALSE(pool.open_file(path, {.mode = OpenMode::read_write}));  // For its checksum.
    EXPECT_TRUE(lock_call(mine, F_OFD_GETLK));
    const auto open = std::ranges::count(open_descriptors(::getpid()), canonical(path).string());
    if (round == 0) descriptors = static_cast<std::size_t>(open);
    EXPECT_EQ(open, descriptors);
  }
  EXPECT_EQ(descriptors, 3);
  ASSERT_EQ(::flock(mine.get(), LOCK_EX | LOCK_NB), 0);  // Those that are kept have no lock.
  ASSERT_EQ(::lockf(mine.get(), F_ULOCK, 0), 0);
  pool.close().value();
  EXPECT_EQ(holdings().descriptors, before.descriptors);
}

TEST_F(Borrowing, OpeningWithoutStandardStreamsDropsNoPosixLock) {
  make_pages(path, 4, page_size, usual_checksum);
  in_own_process([&] {
    const os::Descriptor mine = open_plainly(path, O_RDWR);
    ASSERT_TRUE(lock_call(mine, F_SETLK));
    open_pool(16);
    ::close(STDIN_FILENO);
    file = open_file(path);
    EXPECT_TRUE(lock_call(mine, F_OFD_GETLK));
    EXPECT_LT(::fcntl(STDIN_FILENO, F_GETFD), 0);
  });
}

TEST_F(Borrowing, AFlockOfTheHostsIsNeitherConvertedNorDropped) {
  make_pages(path, 4, page_size, {});
  const os::Descriptor other = open_plainly(path, O_RDWR);
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  const auto others_get = [&](int kind) {
    return ::flock(other.get(), kind | LOCK_NB) == 0 && ::flock(other.get(), LOCK_UN) == 0;
  };
  open_pool(16);
  for (const int kind : {LOCK_EX, LOCK_SH}) {
    ASSERT_EQ(::flock(mine.get(), kind), 0);
    for (const OpenMode mode : {OpenMode::read_only, OpenMode::read_write}) {
      Result<File> opened = pool.open_descriptor(mine.get(), {.mode = mode});
      EXPECT_EQ(opened.has_value(), kind == LOCK_EX || mode == OpenMode::read_only);
      EXPECT_EQ(others_get(LOCK_SH), kind == LOCK_SH);
      if (opened) opened->close().value();
      EXPECT_FALSE(others_get(LOCK_EX));
      EXPECT_EQ(others_get(LOCK_SH), kind == LOCK_SH);
    }
  }
}

TEST_F(Borrowing, TwoPoolsDoNotBothGetTheLockThroughOneDescriptor) {
  make_pages(path, 4, page_size, {});
  const FileOptions writing{.mode = OpenMode::read_write, .repair_torn_pages = false};
  enum Case : std::uint8_t { plain, host_has_flock, may_not_open_the_file };
  for (const Case each : {plain, host_has_flock, may_not_open_the_file}) {
    in_own_process([&] {
      const os::Descriptor shared =
          os::Descriptor::borrow(::open(path.c_str(), O_RDWR | O_CLOEXEC));
      if (each == host_has_flock) ::flock(shared.get(), LOCK_EX);
      if (each == may_not_open_the_file) {
        permissions(path, std::filesystem::perms::none);
        become_unprivileged();
      }
      open_pool(16);
      file = pool.open_descriptor(shared.get(), writing).value();
      in_own_process([&] {
        open_pool(16);
        EXPECT_EQ(code_of(pool.open_descriptor(shared.get(), writing)), Errc::locked) << each;
      });
      file.close().value();
      EXPECT_TRUE(pool.open_descriptor(shared.get(), writing)) << each;
    });
  }
}

TEST_F(Borrowing, ADescriptorThatWasClosedTooEarlyDoesNotSpoilAnotherFile) {
  make_pages(path, 4, page_size, {});
  make_pages(dir / "other", 4, page_size, {});
  const std::string before = read_text(dir / "other");
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  open_pool(16);
  file = pool.open_descriptor(mine.get(), {.mode = OpenMode::read_write, .lock = false}).value();
  add_to_counter(file.write(0).value());
  ::dup2(open_plainly(dir / "other", O_RDWR).get(), mine.get());
  EXPECT_EQ(code_of(file.flush()), std::errc::bad_file_descriptor);
  file = {};
  EXPECT_EQ(code_of(pool.close()), Errc::changes_lost);
  EXPECT_TRUE(read_text(dir / "other") == before);
}

TEST_F(Borrowing, APoolUnderTheHostsFlockStaysAloneAfterTheHostHasLetGo) {
  make_pages(path, 4, page_size, {});
  const os::Descriptor mine = open_plainly(path, O_RDWR);
  ASSERT_EQ(::flock(mine.get(), LOCK_EX), 0);
  open_pool(16);
  file = pool.open_descriptor(mine.get(), {.mode = OpenMode::read_write}).value();
  ASSERT_EQ(::flock(mine.get(), LOCK_UN), 0);
  EXPECT_EQ(code_of(BufferPool::open()->open_file(path)), Errc::locked);

  file.close().value();
  ASSERT_TRUE(::flock(mine.get(), LOCK_EX) == 0 && lock_call(mine, F_SETLK));
  EXPECT_TRUE(pool.open_descriptor(mine.get(), {.mode = OpenMode::read_write}));
}

TEST_F(Borrowing, APoolThatCouldNotOpenTheFileAgainKeepsOutOneThatCan) {
  make_pages(path, 4, page_size, {});
  const os::Descriptor shared = open_plainly(path, O_RDWR);
  const FileOptions writing{.mode = OpenMode::read_write, .repair_torn_pages = false};
  open_pool(16);
  std::jthread([&] {
    forbid_system_call_with(SYS_openat, 2, O_RDWR, EACCES);
    file = pool.open_descriptor(shared.get(), writing).value();
  }).join();
  EXPECT_EQ(code_of(BufferPool::open()->open_descriptor(shared.get(), writing)), Errc::locked);
}

// It cannot fail by chance, though a fault may escape it by chance.
TEST_F(Borrowing, ALockThatIsTakenDuringACloseIsRefusedOrKept) {
  const TempDir folder(in_memory);
  make_pages(folder / "table", 4, page_size, {});
  const os::Descriptor mine = open_plainly(folder / "table", O_RDWR);
  open_pool(16);
  std::atomic<bool> is_over = false;
  std::jthread host([&] {
    while (!is_over) {
      if (!lock_call(mine, F_SETLK)) continue;
      EXPECT_TRUE(lock_call(mine, F_OFD_GETLK));
      EXPECT_EQ(::lockf(mine.get(), F_ULOCK, 0), 0);
    }
  });
  for (int round = 0; round < 2000; ++round) {
    const FileOptions options{.mode = round % 2 == 0 ? OpenMode::read_only : OpenMode::read_write};
    EXPECT_TRUE(round % 4 < 2 ? pool.open_descriptor(mine.get(), options)
                              : pool.open_file(folder / "table", options));
  }
  is_over = true;
}

}  // namespace
}  // namespace pageio::test
