#include "os/kept_descriptors.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstddef>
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
    close_owned(descriptor);
    lock.lock();
  }
}

}  // namespace

void close_or_keep(int descriptor) noexcept try {
  struct stat status{};
  if (!has_byte_range_lock(descriptor)) {
    close_owned(descriptor);
  } else if (::fstat(descriptor, &status) == 0) {
    unlock_file(descriptor, FileLock::flock);
    unlock_file(descriptor, FileLock::last_byte);
    disable_direct_io(descriptor);
    const int kind = ::fcntl(descriptor, F_GETFL) & (O_ACCMODE | O_SYNC);
    const std::scoped_lock lock(kept_descriptors().mutex);
    kept_descriptors().by_file.emplace(std::tuple(status.st_dev, status.st_ino, kind), descriptor);
  }
  try_to_close_kept(2);
} catch (const std::bad_alloc&) {
  return;  // It stays open for good, which is the lesser harm.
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
