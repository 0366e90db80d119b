// Holding a mutex for a scope, in a way that the thread-safety analysis can follow.
#pragma once

#include "os/primitives.hpp"

namespace pageio::os {

template <class AnyMutex>
class PAGEIO_THREAD_SAFETY(scoped_lockable) Lock {
 public:
  explicit Lock(AnyMutex& mutex) PAGEIO_THREAD_SAFETY(acquire_capability(mutex)) : mutex_(mutex) {
    mutex_.lock();
  }
  // For a mutex that `try_lock` has taken.
  Lock(AnyMutex& mutex, std::adopt_lock_t /*tag*/) REQUIRES(mutex) : mutex_(mutex) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() PAGEIO_THREAD_SAFETY(release_capability()) {
    if (is_held_) mutex_.unlock();
  }

  // Lets go before the end of the scope.
  void unlock() PAGEIO_THREAD_SAFETY(release_capability()) {
    is_held_ = false;
    mutex_.unlock();
  }

 private:
  AnyMutex& mutex_;
  bool is_held_ = true;
};

// Lets go of a mutex for a scope, and takes it again at the end.
class PAGEIO_THREAD_SAFETY(scoped_lockable) Unlock {
 public:
  explicit Unlock(Mutex& mutex) PAGEIO_THREAD_SAFETY(release_capability(mutex)) : mutex_(mutex) {
    mutex_.unlock();
  }
  Unlock(const Unlock&) = delete;
  Unlock& operator=(const Unlock&) = delete;
  ~Unlock() PAGEIO_THREAD_SAFETY(release_capability()) { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

}  // namespace pageio::os
