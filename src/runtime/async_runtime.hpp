// A pool's helper threads, which make the blocking calls of asynchronous operations. None starts
// before an operation needs it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "io/batch.hpp"
#include "os/lock.hpp"
#include "runtime/thread_pool.hpp"

namespace pageio::detail {

// An operation whose page is absent. It runs as a task once its read has been submitted.
class Miss : public Task {
 public:
  virtual void start_read(Batch& batch) = 0;
};

// Thread-safe. Each task that is given to it must keep the pool alive.
class AsyncRuntime {
 public:
  explicit AsyncRuntime(Io& io) : io_(io) {}

  // Has a starter start the read, in one batch with all the others that are waiting by then, and
  // pass the task on to `waiters`. If this throws, nothing has been added.
  void add_miss(std::shared_ptr<Miss> miss);

  // The first two bracket a helper's call that nobody waits for any more. It may pin a page until
  // its I/O ends, which must not make a file look busy.
  void begin_abandoned_call() { ++abandoned_calls_; }
  void end_abandoned_call();
  void wait_for_abandoned_calls() const;

  // The first two have one thread each, so that requests are submitted and reaped in batches.
  ThreadPool starters{1};  // Start reads, and try latches.
  ThreadPool waiters{1};   // Wait for reads, the oldest first.
  ThreadPool others{8};    // Checkpoints, and the steps of streams.

 private:
  class StartReads;

  std::vector<std::shared_ptr<Miss>> take_misses();

  Io& io_;
  os::Atomic<std::uint32_t> abandoned_calls_{0};
  os::Mutex mutex_{os::LockRank::async_misses};
  std::vector<std::shared_ptr<Miss>> misses_ GUARDED_BY(mutex_);  // Whose reads have yet to start.
};

}  // namespace pageio::detail
