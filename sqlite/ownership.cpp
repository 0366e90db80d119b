#include "sqlite/ownership.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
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

enum class Holder : std::uint8_t { nobody, owner, stock_connection };

// An owner's locks are OFD locks, which have no process id.
Holder holder_of(int descriptor, ByteRange range) {
  struct flock lock = lock_of(F_WRLCK, range);
  if (::fcntl(descriptor, F_OFD_GETLK, &lock) != 0) return Holder::stock_connection;
  if (lock.l_type == F_UNLCK) return Holder::nobody;
  return lock.l_pid == -1 ? Holder::owner : Holder::stock_connection;
}

template <class IsAboutToGo>
int lock_patiently(int descriptor, ByteRange range, IsAboutToGo is_about_to_go) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;; std::this_thread::sleep_for(retry_interval)) {
    const int error = set_lock(descriptor, F_WRLCK, range);
    if (error != EAGAIN || holder_of(descriptor, range) == Holder::stock_connection ||
        !is_about_to_go() || std::chrono::steady_clock::now() >= deadline) {
      return error;
    }
  }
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
  // An owner that has only the gate is arriving or leaving. A child that it was just then starting
  // keeps the gate until its exec.
  int error = lock_patiently(gate_, pending_byte,
                             [&] { return holder_of(gate_, other_lock_bytes) == Holder::nobody; });
  if (error != 0) return error;
  // An owner that has all but the gate was killed, and its workers are about to end.
  error = lock_patiently(main_, other_lock_bytes, [] { return true; });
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
