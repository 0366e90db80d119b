#include "pool/latch.hpp"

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

}  // namespace

void latch_shared(Frame& frame) noexcept {
  FrameState word = frame.word.load(std::memory_order_relaxed);
  for (;;) {
    if (has_any(word, exclusive | writer_waiting)) {
      word = sleep(frame, word);
    } else if (frame.word.compare_exchange_weak(word, word + one_sharer)) {
      return;
    }
  }
}

void latch_exclusive(Frame& frame) noexcept {
  FrameState word = frame.word.load(std::memory_order_relaxed);
  for (;;) {
    // Other waiting writers set the flag again when they wake.
    if (has_any(word, exclusive | sharers)) {
      word = sleep(frame, word, writer_waiting);
    } else if (frame.word.compare_exchange_weak(word, (word | exclusive) & ~writer_waiting)) {
      frame.latch_owner.store(thread_number(), std::memory_order_relaxed);
      return;
    }
  }
}

void relinquish(Frame& frame, FrameState removed, FrameState added) noexcept {
  // Nobody waits for the number of sharers to fall, only for it to reach 0.
  const auto wakes = [removed](FrameState word) {
    return has_any(word, sleepers) && (removed != one_sharer || (word & sharers) == one_sharer);
  };
  const FrameState before = frame.update(
      [&](FrameState word) { return ((word - removed) | added) & ~(wakes(word) ? sleepers : 0); });
  if (wakes(before)) os::futex_wake_all_low(frame.word);
}

void wait_until_clear(Frame& frame, FrameState flags) noexcept {
  for (FrameState word = frame.word; has_any(word, flags);) word = sleep(frame, word);
}

}  // namespace pageio::detail
