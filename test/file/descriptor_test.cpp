// Files that are opened from the caller's descriptor, and the process's POSIX locks on them.
#include "os/descriptor.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "support/rig.hpp"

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
  EXPECT_EQ((::fcntl(mine.get(), F_GETFL) & O_DIRECT) != 0, file_options.direct);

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

}  // namespace
}  // namespace pageio::test
