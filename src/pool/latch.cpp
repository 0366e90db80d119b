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
    if (has_any(word, exclusive | sharers | writer_passed)) return false;
  } while (!frame.word.compare_exchange_weak(word, word | exclusive));
  own_latch(frame);
  return true;
}

void latch_exclusive(Frame& frame) noexcept {
  if (try_latch_exclusive(frame)) return;
  FrameState word = frame.word;
  for (bool has_slept = false;;) {
    if (has_any(word, exclusive | sharers | (has_slept ? 0 : writer_passed))) {
      word = sleep(frame, word, writer_waiting | (has_slept ? writer_passed : 0));
      has_slept = true;
      continue;
    }
    // Other waiting writers set the flags again when they wake.
    const FrameState taken = (word | exclusive) & ~(writer_waiting | writer_passed);
    if (frame.word.compare_exchange_weak(word, taken)) break;
  }
  own_latch(frame);
}

void own_latch(Frame& frame) noexcept {
  frame.latch_owner.store(thread_number(), std::memory_order_relaxed);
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

FrameState wait_until_clear(Frame& frame, FrameState flags) noexcept {
  FrameState word = frame.word;
  while (has_any(word, flags)) word = sleep(frame, word);
  return word;
}

}  // namespace pageio::detail
