// A pool's helper threads, which make the blocking calls of asynchronous operations. None starts
// before an operation needs it.
#pragma once

#include <cstdint>

#include "runtime/frame_turns.hpp"
#include "runtime/thread_pool.hpp"

namespace pageio::detail {

// Thread-safe. Each task that is given to it must keep the pool alive.
class AsyncRuntime {
 public:
  AsyncRuntime(Io& io, std::uint32_t frames) : turns(io, frames, starters, waiters) {}

  // The first two bracket a helper's call that nobody waits for any more. It may pin a page until
  // its I/O ends, which must not make a file look busy.
  void begin_abandoned_call() { ++abandoned_calls_; }
  void end_abandoned_call() {
    if (--abandoned_calls_ == 0) abandoned_calls_.notify_all();
  }
  void wait_for_abandoned_calls() const {
    for (std::uint32_t count = abandoned_calls_; count > 0; count = abandoned_calls_) {
      abandoned_calls_.wait(count);
    }
  }

  // Each kind of work has threads of its own, so that none queues behind another kind. The first
  // two run one task at a time while they can, so that requests are submitted and reaped in
  // batches.
  ThreadPool starters{{.while_quick = 1, .while_stalled = 4}};  // Start reads.
  ThreadPool waiters{{.while_quick = 1, .while_stalled = 32}};  // Wait for them, the oldest first.
  ThreadPool deliveries{{.while_quick = 1, .while_stalled = 1}};  // Of latches. They never block.
  ThreadPool streams{{.while_quick = 8, .while_stalled = 16}};
  ThreadPool streams_with_callbacks{{.while_quick = 8, .while_stalled = 16}};
  ThreadPool checkpoints{{.while_quick = 2, .while_stalled = 2}};

  FrameTurns turns;

 private:
  os::Atomic<std::uint32_t> abandoned_calls_{0};
};

}  // namespace pageio::detail
