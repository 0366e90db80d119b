#include "buffer/latch.hpp"

#include <cstdint>
#include <utility>

#include "os/futex.hpp"
#include "os/spin.hpp"

namespace pageio::detail {
namespace {

constexpr int yields_before_sleep = 4;

class SleepingThread final : public LatchWaiter {
 public:
  using LatchWaiter::LatchWaiter;

  void sleep() {
    while (is_woken_ == 0) os::futex_wait(is_woken_, 0, os::Scope::process);
    is_woken_ = 0;
  }

 private:
  // After the store, the thread may have gone on. A futex call needs only the address.
  void wake() noexcept override {
    os::Atomic<std::uint32_t>& is_woken = is_woken_;
    is_woken = 1;
    os::futex_wake_all(is_woken, os::Scope::process);
  }

  os::Atomic<std::uint32_t> is_woken_{0};
};

}  // namespace

bool try_latch(Frame& frame, Hold hold) noexcept {
  if (hold == Hold::pin) return true;
  if (!frame.word().try_latch(hold)) return false;
  if (hold == Hold::exclusive) own_latch(frame);
  return true;
}

void own_latch(Frame& frame) noexcept {
  frame.latch_owner.store(os::thread_number(), std::memory_order_relaxed);
  order_page_bytes(std::memory_order_release);
}

FrameState wait_until_clear(Frame& frame, FrameState flags, FrameState unless,
                            std::optional<os::Clock::time_point> deadline,
                            const std::stop_token& stop) noexcept {
  // One wake-up can be missed, since another sleeper may put the word back as it was.
  os::Atomic<bool> may_sleep{false};
  const auto wake = [&] {
    for (; may_sleep; os::yield()) frame.word().end_sleep();
  };
  const os::StopCallback<decltype(wake)> on_stop(stop, wake);
  for (;;) {
    FrameState word = frame.word().load();
    if (!state::has_any(word, flags) || state::has_any(word, unless)) return word;
    std::optional<std::chrono::nanoseconds> left;
    if (deadline) left = *deadline - os::Clock::now();
    may_sleep = true;
    const bool gives_up = stop.stop_requested() || (left && left->count() <= 0);
    if (!gives_up && frame.word().try_announce_sleep(word)) frame.word().sleep(word, left);
    may_sleep = false;
    if (gives_up) return word;
  }
}

bool is_held_by_this_thread(Frame& frame, FrameState unless) noexcept {
  if (frame.latch_owner != os::thread_number()) return false;
  wait_until_clear(frame, state::exclusive, unless, os::Clock::now() + std::chrono::seconds(1));
  return frame.latch_owner == os::thread_number() && !frame.word().has_any(unless);
}

void LatchWaiters::wait_for_latch(Frame& frame, Hold hold) noexcept {
  if (os::spin_until([&] { return try_latch(frame, hold); })) return;
  for (int yields = 0; yields < yields_before_sleep; ++yields) {
    os::yield();
    if (try_latch(frame, hold)) return;
  }
  const bool is_writer = hold == Hold::exclusive;
  if (SleepingThread self(hold, LatchWaiter::Kind::thread); !latch_or_queue(frame, self)) {
    self.sleep();
    if (self.can_be_passed_ && !try_in_turn(frame, self)) self.sleep();
  }
  if (is_writer) own_latch(frame);
}

bool LatchWaiters::latch_or_queue(Frame& frame, LatchWaiter& waiter) noexcept {
  const os::Lock lock(mutex_of(frame));
  if (frame.word().latch_or_queue(waiter.hold_)) return true;
  enqueue(frame, waiter);
  describe_queue(frame);
  return false;
}

bool LatchWaiters::try_in_turn(Frame& frame, LatchWaiter& waiter) noexcept {
  os::Lock lock(mutex_of(frame));
  const bool has_latch =
      frame.first_waiter == &waiter && frame.word().try_latch_in_turn(waiter.hold_);
  if (has_latch) dequeue(frame, waiter);
  waiter.can_be_passed_ = waiter.is_about_to_try_ = false;
  describe_queue(frame);
  lock.unlock();
  if (has_latch && waiter.hold_ != Hold::exclusive) serve(frame);  // Readers may follow it.
  return has_latch;
}

void LatchWaiters::withdraw(Frame& frame, LatchWaiter& waiter) noexcept {
  os::Lock lock(mutex_of(frame));
  dequeue(frame, waiter);
  waiter.is_about_to_try_ = false;
  lock.unlock();
  serve(frame);  // It may have held up others.
}

void LatchWaiters::serve(Frame& frame) noexcept {
  using enum LatchWaiter::Kind;
  LatchWaiter* woken = nullptr;  // A chain through `next_`.
  LatchWaiter** end = &woken;
  os::Lock lock(mutex_of(frame));
  LatchWaiter* front = frame.first_waiter;
  for (; front != nullptr && front->kind_ == thread && !front->can_be_passed_ &&
         frame.word().try_latch_in_turn(front->hold_);
       front = frame.first_waiter) {
    dequeue(frame, *front);
    *std::exchange(end, &front->next_) = front;
  }
  bool thread_may_try = false;
  if (front != nullptr && !front->is_about_to_try_ &&
      (front->kind_ == awaited || (woken == nullptr && front->can_be_passed_))) {
    // If a running writer has come first already, there is no need to wake it to find that out.
    const FrameState word = frame.word().load();
    if (state::has_any(word, state::exclusive)) front->can_be_passed_ = false;
    front->is_about_to_try_ = !state::has_any(word, FrameWord::conflicts_with(front->hold_));
    thread_may_try = front->is_about_to_try_ && front->kind_ == thread;
    // Under the mutex, because an operation can be cancelled at any moment.
    if (front->is_about_to_try_ && front->kind_ == awaited) front->wake();
  }
  describe_queue(frame);
  lock.unlock();
  if (thread_may_try) front->wake();
  while (woken != nullptr) std::exchange(woken, woken->next_)->wake();
}

os::Mutex& LatchWaiters::mutex_of(const Frame& frame) {
  // By the frame's place in its memory page, which does not depend on where the pool was mapped.
  return stripes_[reinterpret_cast<std::uintptr_t>(&frame) / sizeof frame % stripes_.size()].mutex;
}

void LatchWaiters::enqueue(Frame& frame, LatchWaiter& waiter) {
  LatchWaiter* const first = frame.first_waiter;
  waiter.next_ = first != nullptr ? first : &waiter;
  waiter.previous_ = first != nullptr ? first->previous_ : &waiter;
  waiter.previous_->next_ = waiter.next_->previous_ = &waiter;
  if (first == nullptr) frame.first_waiter = &waiter;
}

void LatchWaiters::dequeue(Frame& frame, LatchWaiter& waiter) {
  waiter.previous_->next_ = waiter.next_;
  waiter.next_->previous_ = waiter.previous_;
  if (frame.first_waiter == &waiter) {
    frame.first_waiter = waiter.next_ != &waiter ? waiter.next_ : nullptr;
  }
  waiter.previous_ = waiter.next_ = nullptr;
}

void LatchWaiters::describe_queue(Frame& frame) {
  using namespace state;
  const LatchWaiter* front = frame.first_waiter;
  frame.word().describe_queue(front == nullptr ? 0
                                               : queued | (front->can_be_passed_ ? 0 : hand_over));
}

}  // namespace pageio::detail
