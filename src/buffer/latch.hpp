// Waiting for the latch in a frame's word.
//
// A waiter sets `sleepers` in the same compare-and-swap in which it finds the latch taken, and then
// asks the kernel to sleep only if the word still has that value. The last holder releases the
// latch and clears `sleepers` in one step, and wakes everybody if it was set. That prevents a lost
// wake-up, in which the holder leaves between the waiter's look and its sleep: either the waiter's
// swap fails, or the holder sees the flag, and then the kernel either finds the word changed or has
// the waiter in its queue by the time of the wake-up.
//
// An asynchronous operation has no thread to put to sleep, and is parked in a table instead. It
// sets `sleepers` and enters the table under one hold of the table's mutex, which a waker takes
// too. Otherwise a waker could see the flag, search the table too early, and leave it there.
//
// Writers do not starve: one that waits stops new readers, and one that woke to find the latch
// taken again stops new writers too.
#pragma once

#include <pageio/page.hpp>

#include <map>
#include <memory>

#include "buffer/frame.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// The caller has a pin. Hold::pin asks for nothing more.
void latch(Frame& frame, Hold hold) noexcept;
bool try_latch(Frame& frame, Hold hold) noexcept;

// Says that the calling thread has the exclusive latch. Call it before changing the page.
void own_latch(Frame& frame) noexcept;
// Says that it has done with the page, which makes optimistic reads fail. Then release the latch.
inline void disown_latch(Frame& frame) noexcept {
  frame.latch_owner.store(0, std::memory_order_relaxed);
  frame.raise_version();
}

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

// Those who wait for a pool's frames, be they threads or parked. Thread-safe.
class LatchWaiters {
 public:
  // Wakes all who wait for the frame, if the transition that gave `wake` asks for that.
  void wake(Frame& frame, Wake wake) noexcept;

  // Gives up the latch, and keeps the pin if there is one.
  void unlatch(Frame& frame, Hold hold) noexcept { wake(frame, frame.word().unlatch(hold)); }

  // Takes the latch; or returns false, and wakes `waiter` once that may have changed.
  bool latch_or_park(Frame& frame, Hold hold, bool has_slept, std::shared_ptr<Parked> waiter);

  // For one that parked, and no longer wants the latch. It may be woken once more.
  void withdraw(Frame& frame, Hold hold) noexcept { wake(frame, frame.word().withdraw(hold)); }

 private:
  os::Atomic<bool> ever_parked_{false};  // Until it is set, a waker need not take the mutex.
  os::Mutex mutex_{os::LockRank::latch_waiters};
  std::multimap<const Frame*, std::shared_ptr<Parked>> parked_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail
