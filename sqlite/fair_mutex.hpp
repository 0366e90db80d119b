#pragma once

#include <pthread.h>

namespace pageio_sqlite {

// A std::shared_mutex whose waiting writer goes before later readers. Readers hold it across their
// I/O, and under glibc's default they would keep a writer out for as long as they overlap. A thread
// must not share it twice.
class FairSharedMutex {
 public:
  FairSharedMutex() = default;
  FairSharedMutex(const FairSharedMutex&) = delete;
  FairSharedMutex& operator=(const FairSharedMutex&) = delete;
  ~FairSharedMutex() { ::pthread_rwlock_destroy(&lock_); }

  void lock() { ::pthread_rwlock_wrlock(&lock_); }
  void unlock() { ::pthread_rwlock_unlock(&lock_); }
  void lock_shared() { ::pthread_rwlock_rdlock(&lock_); }
  void unlock_shared() { unlock(); }

 private:
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};

}  // namespace pageio_sqlite
