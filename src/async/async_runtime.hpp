// A pool's threads for asynchronous operations. They come with the first that cannot finish at
// once.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "pool/pool.hpp"
#include "runtime/thread_pool.hpp"

namespace pageio::detail {

class PageOperation;

// Thread-safe.
struct AsyncRuntime {
  static AsyncRuntime& of(Pool& pool) { return pool.extension<AsyncRuntime>(); }

  // One thread each, so that requests are submitted and reaped in batches.
  ThreadPool starters{1};  // Start reads, and try latches.
  ThreadPool waiters{1};   // Wait for reads, the oldest first.
  ThreadPool others{8};    // Checkpoints, and the steps of streams.

  std::mutex mutex;
  std::vector<std::shared_ptr<PageOperation>> misses;  // Whose reads have yet to start.
};

}  // namespace pageio::detail
