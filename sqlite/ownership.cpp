#include "sqlite/ownership.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

namespace pageio_sqlite {
namespace {

struct ByteRange {
  off_t start;
  off_t length;
};

// The lock-byte page of the file format has the pending byte, the reserved byte, and 510 for
// readers.
constexpr ByteRange all_lock_bytes{off_t{1} << 30, 512};
constexpr ByteRange pending_byte{all_lock_bytes.start, 1};
constexpr ByteRange other_lock_bytes{all_lock_bytes.start + 1, 511};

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

// An OFD lock has no process id.
bool is_held_by_stock_connection(int descriptor, ByteRange range) {
  struct flock lock = lock_of(F_WRLCK, range);
  return ::fcntl(descriptor, F_OFD_GETLK, &lock) != 0 ||
         (lock.l_type != F_UNLCK && lock.l_pid != -1);
}

}  // namespace

int Ownership::open(const char* path, FileIdentity identity) {
  for (int* descriptor : {&gate_, &main_}) {
    if (*descriptor >= 0) continue;
    const int opened = ::open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (opened < 0) return errno;
    // If another file has just taken the name, a leak is the lesser harm: it may have POSIX locks.
    struct stat status{};
    if (::fstat(opened, &status) != 0 || FileIdentity(status.st_dev, status.st_ino) != identity)
      return ESTALE;
    *descriptor = opened;
  }
  return 0;
}

int Ownership::try_acquire() {
  if (is_acquired_) return 0;
  if (const int error = set_lock(gate_, F_WRLCK, pending_byte)) return error;
  // Nobody has the gate, so an OFD lock on the rest is what a killed owner has left.
  const auto deadline = std::chrono::steady_clock::now() + patience;
  int error = 0;
  while ((error = set_lock(main_, F_WRLCK, other_lock_bytes)) == EAGAIN &&
         !is_held_by_stock_connection(main_, other_lock_bytes) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(retry_interval);
  }
  if (error != 0) set_lock(gate_, F_UNLCK, pending_byte);
  is_acquired_ = error == 0;
  return error;
}

bool Ownership::try_close() {
  if (gate_ < 0) return true;
  if (!is_acquired_ && set_lock(gate_, F_WRLCK, all_lock_bytes) == EAGAIN) return false;
  if (is_acquired_) set_lock(main_, F_UNLCK, other_lock_bytes);
  close_at_once();
  return true;
}

// The gate goes last.
void Ownership::close_at_once() {
  for (int* descriptor : {&main_, &gate_}) {
    if (*descriptor >= 0) ::close(std::exchange(*descriptor, -1));
  }
  is_acquired_ = false;
}

}  // namespace pageio_sqlite
