// The latch in a frame's word. Writers do not starve: one that waits stops new readers, and one
// that woke to find the latch taken again stops new writers too.
#pragma once

#include <pageio/page.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "buffer/frame.hpp"

namespace pageio::detail {

// The caller has a pin.
void latch_shared(Frame& frame) noexcept;
void latch_exclusive(Frame& frame) noexcept;
bool try_latch_shared(Frame& frame) noexcept;
bool try_latch_exclusive(Frame& frame) noexcept;
bool try_hold(Frame& frame, Hold hold) noexcept;

// Says that the calling thread has the exclusive latch.
void own_latch(Frame& frame) noexcept;

// Sleeps until none of `flags`, which lie in the low half of the word, is set, and returns it.
FrameState wait_until_clear(Frame& frame, FrameState flags) noexcept;

// Waits for a latch without a thread.
class Parked {
 public:
  // It should try again, on another thread. It must not block.
  virtual void wake() noexcept = 0;

 protected:
  ~Parked() = default;
};

// Wakes those who wait for a pool's frames, be they threads or parked. Thread-safe.
class LatchWaiters {
 public:
  // Takes away `removed`, which the word must contain, sets `added`, and wakes those who wait.
  void relinquish(Frame& frame, FrameState removed, FrameState added = 0) noexcept;

  // Takes the latch; or returns false, and wakes `waiter` once that may have changed.
  bool latch_or_park(Frame& frame, Hold hold, bool has_slept, std::shared_ptr<Parked> waiter);

  // For one that parked, and no longer wants the latch. It may be woken once more.
  void withdraw(Frame& frame, Hold hold) noexcept;

 private:
  void wake_all(Frame& frame) noexcept;

  std::atomic<bool> ever_parked_{false};
  std::mutex mutex_;
  std::multimap<const Frame*, std::shared_ptr<Parked>> parked_;
};

}  // namespace pageio::detail
