#include "buffer/latch.hpp"

#include "base/thread_number.hpp"
#include "os/futex.hpp"

namespace pageio::detail {
namespace {

using namespace state;

// Sleeps if the word is still `seen`, having set `announced` in it. Returns the word.
FrameState sleep(Frame& frame, FrameState seen, FrameState announced = 0) {
  const FrameState asleep = seen | announced | sleepers;
  if (asleep == seen || frame.word.compare_exchange_strong(seen, asleep)) {
    os::futex_wait_low(frame.word, asleep);
  }
  return frame.word;
}

// What a waiter has to wait for, and what it announces meanwhile.
FrameState obstacles_to(Hold hold, bool has_slept) {
  if (hold == Hold::shared) return exclusive | writer_waiting;
  return exclusive | sharers | (has_slept ? 0 : writer_starved);
}

FrameState announcement_of(Hold hold, bool has_slept) {
  return hold == Hold::shared ? 0 : writer_waiting | (has_slept ? writer_starved : 0);
}

// Other waiting writers set the flags again when they wake.
FrameState latched(FrameState word, Hold hold) {
  return hold == Hold::shared ? word + one_sharer
                              : (word | exclusive) & ~(writer_waiting | writer_starved);
}

}  // namespace

bool try_latch_shared(Frame& frame) noexcept {
  FrameState word = frame.word.load(std::memory_order_relaxed);
  do {
    if (has_any(word, exclusive | writer_waiting)) return false;
  } while (!frame.word.compare_exchange_weak(word, word + one_sharer));
  return true;
}

void latch_shared(Frame& frame) noexcept {
  while (!try_latch_shared(frame)) wait_until_clear(frame, exclusive | writer_waiting);
}

bool try_latch_exclusive(Frame& frame) noexcept {
  FrameState word = frame.word.load(std::memory_order_relaxed);
  do {
    if (has_any(word, exclusive | sharers | writer_starved)) return false;
  } while (!frame.word.compare_exchange_weak(word, word | exclusive));
  own_latch(frame);
  return true;
}

void latch_exclusive(Frame& frame) noexcept {
  if (try_latch_exclusive(frame)) return;
  FrameState word = frame.word;
  for (bool has_slept = false;;) {
    if (has_any(word, obstacles_to(Hold::exclusive, has_slept))) {
      word = sleep(frame, word, announcement_of(Hold::exclusive, has_slept));
      has_slept = true;
    } else if (frame.word.compare_exchange_weak(word, latched(word, Hold::exclusive))) {
      break;
    }
  }
  own_latch(frame);
}

bool try_hold(Frame& frame, Hold hold) noexcept {
  if (hold == Hold::pin) return true;
  return hold == Hold::shared ? try_latch_shared(frame) : try_latch_exclusive(frame);
}

void own_latch(Frame& frame) noexcept {
  frame.latch_owner.store(thread_number(), std::memory_order_relaxed);
}

void LatchWaiters::relinquish(Frame& frame, FrameState removed, FrameState added) noexcept {
  // Nobody waits for the number of sharers to fall, only for it to reach 0.
  const auto wakes = [removed](FrameState word) {
    return has_any(word, sleepers) && (removed != one_sharer || (word & sharers) == one_sharer);
  };
  const FrameState before = frame.update(
      [&](FrameState word) { return ((word - removed) | added) & ~(wakes(word) ? sleepers : 0); });
  if (wakes(before)) wake_all(frame);
}

bool LatchWaiters::latch_or_park(Frame& frame, Hold hold, bool has_slept,
                                 std::shared_ptr<Parked> waiter) {
  if (hold == Hold::pin || (!has_slept && try_hold(frame, hold))) return true;
  ever_parked_ = true;
  const std::scoped_lock lock(mutex_);  // So that whoever sees our flag finds us.
  const FrameState obstacles = obstacles_to(hold, has_slept);
  const FrameState before = frame.update([&](FrameState word) {
    return has_any(word, obstacles) ? word | announcement_of(hold, has_slept) | sleepers
                                    : latched(word, hold);
  });
  if (has_any(before, obstacles)) parked_.emplace(&frame, std::move(waiter));
  return !has_any(before, obstacles);
}

void LatchWaiters::withdraw(Frame& frame, Hold hold) noexcept {
  frame.word &= ~(announcement_of(hold, /*has_slept=*/true) | sleepers);
  wake_all(frame);
}

void LatchWaiters::wake_all(Frame& frame) noexcept {
  os::futex_wake_all_low(frame.word);
  if (!ever_parked_) return;
  decltype(parked_) woken;
  {
    const std::scoped_lock lock(mutex_);
    for (auto [next, end] = parked_.equal_range(&frame); next != end;)
      woken.insert(parked_.extract(next++));
  }
  for (const auto& [place, waiter] : woken) waiter->wake();
}

FrameState wait_until_clear(Frame& frame, FrameState flags) noexcept {
  FrameState word = frame.word;
  while (has_any(word, flags)) word = sleep(frame, word);
  return word;
}

}  // namespace pageio::detail
