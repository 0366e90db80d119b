#include "sqlite/ownership.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "sqlite/sqlite.hpp"

namespace pageio_sqlite {
namespace {

struct ByteRange {
  off_t start;
  off_t length;
};

// The lock-byte page of the file format has the pending byte, the reserved byte, and 510 for
// readers. Test programs move it, and a build of SQLite that cannot be tested answers 0.
ByteRange all_lock_bytes() {
  const off_t pending = sqlite3_test_control(SQLITE_TESTCTRL_PENDING_BYTE, 0);
  return {pending > 0 ? pending : off_t{1} << 30, 512};
}

ByteRange other_lock_bytes() { return {all_lock_bytes().start + 1, 511}; }

constexpr auto patience = std::chrono::seconds(1);
constexpr auto retry_interval = std::chrono::milliseconds(2);

struct flock lock_of(short type, ByteRange range) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = range.start;
  lock.l_len = range.length;
  return lock;
}

int set_lock(int descriptor, short type, ByteRange range) {
  struct flock lock = lock_of(type, range);
  if (::fcntl(descriptor, F_OFD_SETLK, &lock) == 0) return 0;
  return errno == EACCES ? EAGAIN : errno;
}

// An owner that is leaving has only the pending byte, which every connection must pass. A child
// that it was just then starting keeps that lock until its exec. An OFD lock has no process id.
bool owner_is_leaving(int descriptor) {
  struct flock others = lock_of(F_WRLCK, other_lock_bytes());
  struct flock any = lock_of(F_WRLCK, all_lock_bytes());
  return ::fcntl(descriptor, F_OFD_GETLK, &others) == 0 && others.l_type == F_UNLCK &&
         ::fcntl(descriptor, F_OFD_GETLK, &any) == 0 && (any.l_type == F_UNLCK || any.l_pid == -1);
}

// A message to a standard stream that was closed would land in the database. So such a gap is
// filled for good, as the stock VFS does. -1 if the name is no longer that file's.
int open_again(const char* path, FileIdentity identity, int access) {
  int lowest = 0;
  do {
    lowest = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  } while (lowest >= 0 && lowest <= STDERR_FILENO);
  if (lowest < 0) return -1;
  ::close(lowest);

  struct stat status{};
  const auto is_it = [&] { return FileIdentity(status.st_dev, status.st_ino) == identity; };
  if (::stat(path, &status) != 0 || !is_it()) return -1;
  // If another file has just taken the name, a leak is the lesser harm: it may have POSIX locks.
  const int opened = ::open(path, access | O_CLOEXEC | O_NOCTTY);
  return opened >= 0 && ::fstat(opened, &status) == 0 && is_it() ? opened : -1;
}

}  // namespace

void Ownership::open(const char* path) { descriptor_ = open_again(path, identity_, O_RDWR); }

int Ownership::try_acquire() {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;; std::this_thread::sleep_for(retry_interval)) {
    const int error = set_lock(descriptor_, F_WRLCK, all_lock_bytes());
    is_acquired_ = error == 0;
    if (error != EAGAIN || !owner_is_leaving(descriptor_) ||
        std::chrono::steady_clock::now() >= deadline) {
      return error;
    }
  }
}

void Ownership::give_up() {
  set_lock(descriptor_, F_UNLCK, all_lock_bytes());
  is_acquired_ = false;
}

int Ownership::open_for_reading(const char* path) const {
  return open_again(path, identity_, O_RDONLY);
}

bool Ownership::try_close() {
  if (descriptor_ < 0) return true;
  if (!is_acquired_ && set_lock(descriptor_, F_WRLCK, all_lock_bytes()) == EAGAIN) return false;
  set_lock(descriptor_, F_UNLCK, other_lock_bytes());
  close_at_once();
  return true;
}

void Ownership::close_at_once() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
  is_acquired_ = false;
}

}  // namespace pageio_sqlite
