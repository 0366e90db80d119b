// Waiting for the latch in a frame's word.
//
// A thread that finds the latch taken spins for a moment, and then joins the frame's queue, which
// is served in order. Whoever frees the latch hands it to the front: to one writer, or to the
// readers up to the next writer. New readers never pass the queue. So nobody starves, and only
// those who can go on are woken.
//
// Handing the latch to a thread that has yet to get a CPU makes the running threads queue up behind
// it, and such a convoy can last. Two things work against that. A thread yields its CPU a few times
// before it joins the queue. And a writer's thread is at first only woken to try, so that a running
// writer may go before it. If it loses, it cannot be passed again.
//
// An event loop may have stopped. If one of its operations were handed the latch, no checkpoint or
// destructor could write the page. So it is only woken, keeps its place, and takes the latch
// itself.
//
// A waiter sets `queued` in the same compare-and-swap in which it finds the latch taken, and joins
// the queue under the same hold of its mutex. That prevents a lost wake-up, in which the holder
// leaves between the waiter's look and its sleep: either the waiter's swap finds the latch free, or
// the holder sees the flag, takes the mutex, and finds the waiter.
#pragma once

#include <pageio/page.hpp>

#include <array>
#include <optional>
#include <stop_token>

#include "buffer/frame.hpp"
#include "os/lock.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// The caller has a pin. Hold::pin asks for nothing more.
bool try_latch(Frame& frame, Hold hold) noexcept;

// Says that the calling thread has the exclusive latch. Call it before changing the page.
void own_latch(Frame& frame) noexcept;
// Says that it has done with the page, which makes optimistic reads fail. Then release the latch.
inline void disown_latch(Frame& frame) noexcept {
  frame.latch_owner.store(0, std::memory_order_relaxed);
  frame.raise_version();
}

// Sleeps until the word has none of `flags` or one of `unless`, or until the deadline or a stop,
// and returns it. It looks again whenever `exclusive`, `staged` or `draining` goes.
FrameState wait_until_clear(Frame& frame, FrameState flags, FrameState unless = 0,
                            std::optional<os::Clock::time_point> deadline = {},
                            const std::stop_token& stop = {}) noexcept;

// Whether the calling thread took the exclusive latch, which has then not been released for a
// second. A guard can move to another thread unseen, as a goroutine does, so only time can tell.
// `unless` is as above.
bool is_held_by_this_thread(Frame& frame, FrameState unless = 0) noexcept;

// A place in a latch's queue. It has a pin on the frame.
class LatchWaiter {
 public:
  enum class Kind : std::uint8_t { thread, awaited };

  LatchWaiter(Hold hold, Kind kind)
      : hold_(hold), kind_(kind), can_be_passed_(kind == Kind::thread && hold == Hold::exclusive) {}

 protected:
  ~LatchWaiter() = default;

  [[nodiscard]] Hold hold() const { return hold_; }

 private:
  friend class LatchWaiters;

  // A thread that cannot be passed has left the queue and has the latch. Any other waiter must call
  // `try_in_turn`. It must not block.
  virtual void wake() noexcept = 0;

  const Hold hold_;
  const Kind kind_;
  // The rest is guarded by the queue's mutex.
  bool can_be_passed_;
  bool is_about_to_try_ = false;
  // The queue is a ring. `previous_` is null outside it.
  LatchWaiter* previous_ = nullptr;
  LatchWaiter* next_ = nullptr;
};

// The queues of a pool's latches. Thread-safe.
class LatchWaiters {
 public:
  // The caller has a pin.
  void latch(Frame& frame, Hold hold) noexcept {
    if (!try_latch(frame, hold)) wait_for_latch(frame, hold);
  }

  // Gives up the latch, and keeps the pin if there is one.
  void unlatch(Frame& frame, Hold hold) noexcept { wake(frame, frame.word().unlatch(hold)); }

  // Does what the transition that gave `wake` asks for.
  void wake(Frame& frame, Wake wake) noexcept {
    if (wake.sleepers) frame.word().wake_threads();
    if (wake.queue) serve(frame);
  }

  // Takes the latch; or returns false, and wakes the waiter when its turn has come.
  bool latch_or_queue(Frame& frame, LatchWaiter& waiter) noexcept;

  // Takes the latch and leaves the queue; or returns false, and the waiter will be woken.
  bool try_in_turn(Frame& frame, LatchWaiter& waiter) noexcept;

  // For an awaited operation that no longer wants the latch. It is not woken afterwards.
  void withdraw(Frame& frame, LatchWaiter& waiter) noexcept;

 private:
  struct alignas(os::cache_line_bytes) Stripe {
    os::Mutex mutex{os::LockRank::latch_waiters};
  };

  void wait_for_latch(Frame& frame, Hold hold) noexcept;
  void serve(Frame& frame) noexcept;
  os::Mutex& mutex_of(const Frame& frame);
  // These need that mutex.
  static void enqueue(Frame& frame, LatchWaiter& waiter);
  static void dequeue(Frame& frame, LatchWaiter& waiter);
  static void describe_queue(Frame& frame);

  std::array<Stripe, os::shard_count> stripes_;
};

}  // namespace pageio::detail
