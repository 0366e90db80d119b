#include "os/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "base/errors.hpp"
#include "os/file.hpp"
#include "os/primitives.hpp"

namespace pageio::os {
namespace {

constexpr auto lock_patience = std::chrono::seconds(1);
constexpr auto lock_retry_interval = std::chrono::milliseconds(5);

Error lock_error(std::error_code code, const std::filesystem::path& path, const std::string& why) {
  return {code, {.operation = "lock", .path = path, .detail = "cannot lock: " + why}};
}

// The flock of an open file description.
struct HeldFlock {
  std::string kind;  // READ or WRITE; empty if there is none.
  pid_t taker = 0;
};

// Nothing if /proc does not say. A lock's line is like "lock: 1: FLOCK ADVISORY WRITE 812 ...".
std::optional<HeldFlock> flock_of(int descriptor) {
  std::ifstream words(detail::text("/proc/self/fdinfo/", descriptor));
  HeldFlock held;
  for (std::string word; held.kind.empty() && words >> word;) {
    if (word == "FLOCK") words >> word >> held.kind >> held.taker;
  }
  return !held.kind.empty() || words.eof() ? std::optional(held) : std::nullopt;
}

constexpr off_t last_byte = std::numeric_limits<off_t>::max();

// `command` is one of fcntl's, and `operation` one of flock's. Nothing if the call fails.
std::optional<struct flock> on_bytes(int descriptor, int command, int operation,
                                     off_t first = last_byte, off_t count = 1) {
  struct flock range{};
  range.l_type = F_UNLCK;
  if (operation != LOCK_UN) range.l_type = operation == LOCK_EX ? F_WRLCK : F_RDLCK;
  range.l_start = first;
  range.l_len = count;
  return ::fcntl(descriptor, command, &range) == 0 ? std::optional(range) : std::nullopt;
}

// `attempt` returns an errno, or 0, and so does this.
template <class Attempt>
int with_patience(Attempt attempt) {
  for (const auto deadline = Clock::now() + lock_patience;; sleep_for(lock_retry_interval)) {
    const int number = attempt();
    if (number != EWOULDBLOCK && number != EINTR) return number;
    if (Clock::now() >= deadline) return EWOULDBLOCK;
  }
}

// Returns an errno, or 0.
int try_lock(int descriptor, FileLock lock, int operation) {
  if (lock == FileLock::flock && ::flock(descriptor, operation | LOCK_NB) != 0) return errno;
  if (lock == FileLock::last_byte && on_bytes(descriptor, F_OFD_SETLK, operation)) return 0;
  const std::optional<struct flock> other = on_bytes(descriptor, F_OFD_GETLK, operation);
  const bool is_taken = other && other->l_type != F_UNLCK;
  // The host's own POSIX lock on the whole file keeps other processes' pools out just as well.
  if (lock == FileLock::last_byte) return is_taken && other->l_pid == ::getpid() ? 0 : EWOULDBLOCK;
  if (!is_taken || other->l_start != last_byte) return 0;
  ::flock(descriptor, LOCK_UN);
  return EWOULDBLOCK;
}

Result<FileLock> lock_patiently(int descriptor, FileLock lock, const std::filesystem::path& path,
                                bool for_writing) {
  const int number =
      with_patience([&] { return try_lock(descriptor, lock, for_writing ? LOCK_EX : LOCK_SH); });
  if (number == 0) return lock;
  if (number == EWOULDBLOCK) {
    return lock_error(Errc::locked, path,
                      for_writing ? "another writer or a reader has the file open"
                                  : "a writer has the file open, so a reader could get stale "
                                    "pages: close it there, or set FileOptions::lock to false");
  }
  // On an open file, nothing else fails unless the file system has no locks, or none left.
  if (!for_writing) return FileLock::none;
  const std::error_code code = detail::errno_code(number);
  return lock_error(code, path,
                    "its file system refuses flock (" + code.message() +
                        "), so nothing would keep a second writer out: mount it with locks, "
                        "or use another file system");
}

// For a process that may not open the file, as after it has dropped its privileges. Of several
// that lock one description at once, the kernel names the first.
Result<FileLock> lock_hosts_description(int descriptor, const std::optional<HeldFlock>& before,
                                        const std::filesystem::path& path, bool for_writing) {
  if (before && before->kind.empty()) {
    Result<FileLock> lock = lock_patiently(descriptor, FileLock::flock, path, for_writing);
    if (!lock) return lock;
    if (flock_of(descriptor).value_or(HeldFlock()).taker == ::getpid()) {
      on_bytes(descriptor, F_OFD_SETLK, for_writing ? LOCK_EX : LOCK_SH);
      return FileLock::both;
    }
  }
  if (!for_writing) return FileLock::none;
  return lock_error(Errc::locked, path,
                    "the file cannot be opened again through /proc, and its descriptor may have "
                    "another pool's flock: if you keep other writers out yourself, set "
                    "FileOptions::lock to false");
}

}  // namespace

Result<FileLock> lock_file(Descriptor& descriptor, const std::filesystem::path& path,
                           bool for_writing) {
  if (!descriptor.is_borrowed())
    return lock_patiently(descriptor.get(), FileLock::flock, path, for_writing);

  const int lent = descriptor.get();
  const std::optional<HeldFlock> hosts = flock_of(lent);
  // Opening it again would break a lease of the host's.
  if (::fcntl(lent, F_GETLEASE) == F_UNLCK) {
    const OpenFlags flags{.write = is_open_for_writing(lent),
                          .sync_flags = ::fcntl(lent, F_GETFL) & O_SYNC};
    if (Result<Descriptor> own = open_regular_file(detail::text("/proc/self/fd/", lent), flags)) {
      descriptor = *std::move(own);
      const bool host_has_it = hosts && hosts->kind == "WRITE";
      return lock_patiently(descriptor.get(), host_has_it ? FileLock::last_byte : FileLock::flock,
                            path, for_writing);
    }
  }
  return lock_hosts_description(lent, hosts, path, for_writing);
}

void unlock_file(int descriptor, FileLock lock) noexcept {
  if (lock == FileLock::last_byte || lock == FileLock::both)
    on_bytes(descriptor, F_OFD_SETLK, LOCK_UN);
  if (lock == FileLock::flock || lock == FileLock::both) ::flock(descriptor, LOCK_UN);
}

int lock_byte(int descriptor, std::int64_t byte, bool exclusive, bool patiently) noexcept {
  const auto attempt = [&] {
    if (on_bytes(descriptor, F_OFD_SETLK, exclusive ? LOCK_EX : LOCK_SH, byte)) return 0;
    return errno == EACCES ? EWOULDBLOCK : errno;
  };
  return patiently ? with_patience(attempt) : attempt();
}

void unlock_bytes(int descriptor, std::int64_t first, std::int64_t count) noexcept {
  on_bytes(descriptor, F_OFD_SETLK, LOCK_UN, first, count);
}

}  // namespace pageio::os
