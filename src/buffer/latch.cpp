#include "buffer/latch.hpp"

namespace pageio::detail {

bool try_latch(Frame& frame, Hold hold) noexcept {
  if (hold == Hold::pin) return true;
  if (!frame.word().try_latch(hold)) return false;
  if (hold == Hold::exclusive) own_latch(frame);
  return true;
}

void latch(Frame& frame, Hold hold) noexcept {
  if (try_latch(frame, hold)) return;
  bool has_slept = false;
  while (const std::optional<FrameState> word = frame.word().latch_or_announce(hold, has_slept)) {
    frame.word().sleep(*word);
    has_slept = true;
  }
  if (hold == Hold::exclusive) own_latch(frame);
}

void own_latch(Frame& frame) noexcept {
  frame.latch_owner.store(os::thread_number(), std::memory_order_relaxed);
  order_page_bytes(std::memory_order_release);
}

FrameState wait_until_clear(Frame& frame, FrameState flags) noexcept {
  for (;;) {
    FrameState word = frame.word().load();
    if (!state::has_any(word, flags)) return word;
    if (frame.word().try_announce_sleep(word)) frame.word().sleep(word);
  }
}

bool LatchWaiters::latch_or_park(Frame& frame, Hold hold, bool has_slept,
                                 std::shared_ptr<Parked> waiter) {
  if (hold == Hold::pin || (!has_slept && try_latch(frame, hold))) return true;
  ever_parked_ = true;
  const os::Lock lock(mutex_);
  if (!frame.word().latch_or_announce(hold, has_slept)) return true;
  parked_.emplace(&frame, std::move(waiter));
  return false;
}

void LatchWaiters::wake(Frame& frame, Wake wake) noexcept {
  if (wake == Wake::no) return;
  frame.word().wake_threads();
  if (!ever_parked_) return;
  decltype(parked_) woken;
  {
    const os::Lock lock(mutex_);
    for (auto [next, end] = parked_.equal_range(&frame); next != end;) {
      woken.insert(parked_.extract(next++));
    }
  }
  for (const auto& [parked_on, waiter] : woken) waiter->wake();
}

}  // namespace pageio::detail
