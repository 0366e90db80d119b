#include "os/kept_descriptors.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <map>
#include <mutex>
#include <new>
#include <tuple>

#include "os/file.hpp"
#include "os/file_lock.hpp"
#include "os/fork.hpp"

namespace pageio::os {
namespace {

struct KeptDescriptors {
  using Key = std::tuple<dev_t, ino_t, int>;

  std::mutex mutex;
  std::multimap<Key, int> by_file;
  Key last_tried;
};

// It is never destroyed, because a pool may be a static object too.
KeptDescriptors& kept_descriptors() {
  alignas(KeptDescriptors) static std::array<std::byte, sizeof(KeptDescriptors)> room;
  static KeptDescriptors* const instance = [] {
    const auto in_child = [] {
      kept_descriptors().by_file.clear();  // The child closes them all.
      kept_descriptors().mutex.unlock();
    };
    ::pthread_atfork([] { kept_descriptors().mutex.lock(); },
                     [] { kept_descriptors().mutex.unlock(); }, in_child);
    return new (room.data()) KeptDescriptors;
  }();
  return *instance;
}

// An OFD lock would meet the process's own POSIX locks too, which F_GETLK passes over.
bool has_byte_range_lock(int descriptor) {
  struct flock whole{};
  whole.l_type = F_WRLCK;
  return ::fcntl(descriptor, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

// If there is no memory to keep it, it stays open for good, which is the lesser harm.
void keep(int descriptor) noexcept try {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return;
  unlock_file(descriptor, FileLock::both);
  disable_direct_io(descriptor);
  const int kind = ::fcntl(descriptor, F_GETFL) & (O_ACCMODE | O_SYNC);
  const std::scoped_lock lock(kept_descriptors().mutex);
  kept_descriptors().by_file.emplace(std::tuple(status.st_dev, status.st_ino, kind), descriptor);
} catch (const std::bad_alloc&) {
  return;
}

// Another thread could take a lock between our look and the closing. So a guard locks the whole
// file meanwhile, as strongly as its access allows. It is a description of its own, because a ring
// can hold on to ours for a moment, and would keep the guard's lock.
void close_unless_locked(int descriptor) noexcept {
  if (has_byte_range_lock(descriptor)) {
    keep(descriptor);
    return;
  }
  const bool writes = is_open_for_writing(descriptor);
  std::array<char, 32> path{};
  (void)std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", descriptor);
  const int guard =
      open_above_standard_streams(path.data(), (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC, 0);
  struct flock whole{};
  whole.l_type = writes ? F_WRLCK : F_RDLCK;
  const bool is_refused = guard >= 0 && ::fcntl(guard, F_OFD_SETLK, &whole) != 0 && errno == EAGAIN;
  if (is_refused) {
    keep(descriptor);
    if (close_in_children(guard)) keep(guard);
    return;
  }
  close_owned(descriptor);
  if (guard >= 0) ::close(guard);
}

// Goes round them, so that a closing costs the same however many there are. It closes outside the
// mutex, because a fork takes this one and that of fork.cpp in either order.
void try_to_close_kept(std::size_t most) {
  KeptDescriptors& kept = kept_descriptors();
  std::unique_lock lock(kept.mutex);
  for (most = std::min(most, kept.by_file.size()); most > 0 && !kept.by_file.empty(); --most) {
    auto next = kept.by_file.upper_bound(kept.last_tried);
    if (next == kept.by_file.end()) next = kept.by_file.begin();
    kept.last_tried = next->first;
    if (has_byte_range_lock(next->second)) continue;
    const int descriptor = kept.by_file.extract(next).mapped();
    lock.unlock();
    close_unless_locked(descriptor);
    lock.lock();
  }
}

}  // namespace

void close_or_keep(int descriptor) noexcept {
  close_unless_locked(descriptor);
  try_to_close_kept(2);
}

int take_kept_descriptor(const char* path, int kind) noexcept {
  KeptDescriptors& kept = kept_descriptors();
  const std::scoped_lock lock(kept.mutex);
  struct stat status{};
  if (kept.by_file.empty() || ::stat(path, &status) != 0) return -1;
  const auto taken = kept.by_file.extract({status.st_dev, status.st_ino, kind});
  return taken ? taken.mapped() : -1;
}

void close_kept_descriptors() noexcept {
  try_to_close_kept(std::numeric_limits<std::size_t>::max());
}

}  // namespace pageio::os
