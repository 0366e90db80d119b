#include "os/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstddef>
#include <mutex>
#include <new>
#include <vector>

namespace pageio::os {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<bool> owned;  // By descriptor.
};

// Never destroyed, because a pool may be a static object too.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void before_fork() { registry().mutex.lock(); }
void in_parent() { registry().mutex.unlock(); }

void in_child() {
  std::vector<bool>& owned = registry().owned;
  for (std::size_t descriptor = 0; descriptor < owned.size(); ++descriptor) {
    if (owned[descriptor]) ::close(static_cast<int>(descriptor));
  }
  owned.clear();
  ProcessMark::note_fork();
  registry().mutex.unlock();
}

}  // namespace

bool close_in_children(int descriptor) noexcept try {
  [[maybe_unused]] static const bool installed = [] {
    registry();
    if (::pthread_atfork(before_fork, in_parent, in_child) != 0) throw std::bad_alloc();
    return true;
  }();
  const auto index = static_cast<std::size_t>(descriptor);
  const std::scoped_lock lock(registry().mutex);
  std::vector<bool>& owned = registry().owned;
  if (index >= owned.size()) owned.resize(index + 1);
  owned[index] = true;
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void close_owned(int descriptor) noexcept {
  {
    const std::scoped_lock lock(registry().mutex);
    registry().owned[static_cast<std::size_t>(descriptor)] = false;
  }
  ::close(descriptor);
}

}  // namespace pageio::os
