// The word that holds a frame's pins, latch and flags, so that every change is one atomic step.
// Anybody may read it. It can be changed only by the transitions in this file.
//
//   free --map--> reading --end_read--> valid or failed
//   free --map--> valid, for a page of zeros
//   free --map--> being overwritten --confirm_dirty--> valid, or --mark_clean_again--> failed
//   valid or failed --try_take, once nobody holds it--> free
//   valid or failed --try_unmap, while it is pinned--> out of the page table, to be taken later
//
// A valid page also goes round this cycle. It may be marked dirty again while it is being written.
//
//   clean <--mark_clean_again-- provisional --confirm_dirty--> dirty
//     +----mark_provisional--------^
//
//   dirty --begin_write--> staged --end_staging--> writing --end_write--> clean
//     ^--- refuse_write ------+                       |
//     ^------------------- the write failed ----------+
//
// | Transition          | Who may make it                                                        |
// |---------------------|------------------------------------------------------------------------|
// | map, take_over      | FrameStore, under the partition's mutex, when the word is 0.           |
// | try_take, try_unmap | FrameStore and Replacement, under the partition's mutex.               |
// | end_read            | The thread that completes the frame's read.                            |
// | try_pin             | Any thread. It must check the frame's tag before and afterwards.       |
// | try_unpin           | The holder of that pin.                                                |
// | try_reserve,        | Any stream or asynchronous operation. These only advise replacement,   |
// | end_reservation     | so it does no harm if the frame has been reused meanwhile.             |
// | forget_reuses,      | Replacement, under the partition's mutex.                              |
// | spend_reuse         |                                                                        |
// | watch_pins          | The search of last resort, under its mutex.                            |
// | try_begin_draining, | The thread that shrinks the pool.                                      |
// | end_draining        |                                                                        |
// | mark_orphan         | The thread that destroys the pool.                                     |
// | try_latch           | The holder of a pin.                                                   |
// | latch_or_queue,     | LatchWaiters, under the mutex of the frame's queue.                    |
// | try_latch_in_turn,  |                                                                        |
// | describe_queue      |                                                                        |
// | try_announce_sleep, | Any thread. They do no harm if the frame has been reused meanwhile.    |
// | end_sleep           |                                                                        |
// | unlatch, downgrade  | The holder of that latch.                                              |
// | confirm_dirty       | The holder of the exclusive latch.                                     |
// | mark_provisional,   | The same, under the partition's mutex.                                 |
// | mark_clean_again    |                                                                        |
// | try_share_for_write | Write-back. It needs no pin: a latch keeps the frame from being taken. |
// | begin_write         | Write-back, while it is a sharer, just before it copies the page.      |
// | end_staging,        | The thread whose batch has the page's copy.                            |
// | refuse_write        |                                                                        |
// | end_write           | The thread that completes or skips the write, under the same mutex.    |
//
// The caller of a transition that returns a Wake must pass that on to LatchWaiters::wake, or those
// who wait would never be woken.
#pragma once

#include <pageio/detail/page_index.hpp>
#include <pageio/page.hpp>

#include <chrono>
#include <cstdint>
#include <optional>

#include "base/check.hpp"
#include "os/futex.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

namespace state {

// page_index.hpp has `exclusive`, `mapped`, `valid` and `reuses`, which an optimistic hit reads.
// A futex has 32 bits, so all that threads wait for is in the low half.
inline constexpr FrameState one_sharer = 1;
inline constexpr FrameState sharers = (one_sharer << 22) - 1;
// Somebody is in the latch's queue. New readers join it, or they could keep a writer out.
inline constexpr FrameState queued = FrameState{1} << 23;
// A copy of the page is on its way to the file.
inline constexpr FrameState writing = FrameState{1} << 24;
// A thread sleeps on this word, until `exclusive`, `staged` or `draining` has gone.
inline constexpr FrameState sleepers = FrameState{1} << 25;
// The copy that is being written has no request yet, so Frame::wait_ref names an older one.
inline constexpr FrameState staged = FrameState{1} << 28;
// The front of the queue will be handed the latch, so new writers wait too.
inline constexpr FrameState hand_over = FrameState{1} << 29;

inline constexpr FrameState one_pin = FrameState{1} << 32;
inline constexpr FrameState pins = sharers << 32;
inline constexpr FrameState too_many_pins = one_pin << 21;
// The page is being read. This keeps the frame from being taken, as a pin would.
inline constexpr FrameState reading = FrameState{1} << 54;
// The page's file is open for writing.
inline constexpr FrameState writable = FrameState{1} << 55;
inline constexpr FrameState failed = FrameState{1} << 56;
inline constexpr FrameState dirty = FrameState{1} << 57;
// The page was read ahead, and has not been pinned since.
inline constexpr FrameState prefetched = FrameState{1} << 58;
// Somebody is coming for the page, so replacement takes it only as a last resort.
inline constexpr FrameState reserved = FrameState{1} << 59;
// Replacement set this while the frame was pinned, and the first pin after a moment without any
// clears it. So a frame that has both this and a pin has been pinned ever since.
inline constexpr FrameState continuously_pinned = FrameState{1} << 60;
// The frame was pinned when the pool went away. The last such frame to be released frees them all.
inline constexpr FrameState orphan = FrameState{1} << 61;

// A shrink is about to move or evict the page. Whoever wants a pin waits for that.
inline constexpr FrameState draining = FrameState{1} << 62;

// The page is `dirty` only because the holder of its exclusive latch may change it.
inline constexpr FrameState provisional = FrameState{1} << 63;

// With any of these, the frame cannot be given to another page.
inline constexpr FrameState held = pins | sharers | exclusive | reading | writing;

constexpr bool has_all(FrameState word, FrameState flags) { return (word & flags) == flags; }
constexpr bool has_any(FrameState word, FrameState flags) { return (word & flags) != 0; }

}  // namespace state

// How a frame that is given to a page gets its bytes.
enum class FillMode : std::uint8_t {
  read_now,
  read_ahead,
  prefetch,   // The same, for no stream.
  zeros,      // Only if the block has never been written.
  overwrite,  // The caller will fill all of it, and it is not valid until then.
};

constexpr bool is_ahead(FillMode mode) {
  return mode == FillMode::read_ahead || mode == FillMode::prefetch;
}
constexpr bool is_by_reading(FillMode mode) { return mode == FillMode::read_now || is_ahead(mode); }

struct [[nodiscard]] Wake {
  bool sleepers = false;  // The transition has cleared that flag.
  bool queue = false;     // The latch is free, and somebody waits for it.
};

// Thread-safe. A transition that takes `seen` is made only if the word still has that value. Where
// `seen` is a reference, a failure updates it, and may also happen for no reason.
class FrameWord {
 public:
  explicit FrameWord(os::Atomic<FrameState>& word) : word_(word) {}

  [[nodiscard]] FrameState load(std::memory_order order = std::memory_order_seq_cst) const {
    return word_.load(order);
  }
  [[nodiscard]] bool has_any(FrameState flags) const { return state::has_any(load(), flags); }
  [[nodiscard]] bool has_all(FrameState flags) const { return state::has_all(load(), flags); }

  // Which page the frame holds.

  void map(FillMode mode, bool is_writable) {
    using namespace state;
    PAGEIO_CHECK(!state::has_any(load(std::memory_order_relaxed), held | mapped | dirty));
    word_.store(
        mapped | (is_writable ? writable : 0) | (is_ahead(mode) ? prefetched | reserved : one_pin) |
            (is_by_reading(mode) ? reading : exclusive) | (mode == FillMode::zeros ? valid : 0),
        std::memory_order_release);
  }
  // For a clean page that has moved here from a frame whose word was `was`.
  void take_over(FrameState was) {
    using namespace state;
    PAGEIO_CHECK(!state::has_any(load(std::memory_order_relaxed) | was, held | dirty));
    word_.store(was & (mapped | valid | writable | reuses | prefetched), std::memory_order_release);
  }
  bool try_take(FrameState seen) {
    PAGEIO_CHECK(!state::has_any(seen, state::held));
    return word_.compare_exchange_strong(seen, 0);
  }
  bool try_unmap(FrameState seen) {
    PAGEIO_CHECK((seen & (state::mapped | state::reading | state::writing)) == state::mapped);
    return word_.compare_exchange_strong(seen, seen & ~(state::mapped | state::reserved));
  }
  void end_read(bool succeeded) {
    using namespace state;
    const FrameState before = word_.fetch_xor(reading | (succeeded ? valid : failed));
    PAGEIO_CHECK((before & (mapped | reading | valid | failed)) == (mapped | reading));
  }

  // Pins. These take or release a latch in the same step.

  bool try_pin(FrameState& seen, Hold hold, bool is_new_visit) {
    using namespace state;
    // The first use of a page that was read ahead is no reuse.
    const bool is_reuse =
        is_new_visit && !state::has_any(seen, prefetched) && !state::has_all(seen, reuses);
    const FrameState ended =
        prefetched | reserved | (state::has_any(seen, pins) ? 0 : continuously_pinned);
    return word_.compare_exchange_weak(
        seen, (seen & ~ended) + one_pin + (is_reuse ? one_reuse : 0) + latch_of(hold));
  }
  // It wakes nobody, so it may release a latch only if `seen` has neither `sleepers` nor `queued`.
  bool try_unpin(FrameState& seen, Hold hold) {
    PAGEIO_CHECK(state::has_any(seen, state::pins) && contains(seen, latch_of(hold)));
    return word_.compare_exchange_weak(seen, seen - state::one_pin - latch_of(hold));
  }
  // False if the last pin went first.
  bool mark_orphan() { return state::has_any(word_.fetch_or(state::orphan), state::pins); }

  // Replacement.

  bool try_reserve(FrameState& seen) {
    return state::has_any(seen, state::reserved) ||
           word_.compare_exchange_weak(seen, seen | state::reserved);
  }
  void end_reservation() { word_.fetch_and(~state::reserved); }
  void forget_reuses() { word_.fetch_and(~state::reuses); }
  // The count must not be 0. Other threads only add to it.
  void spend_reuse() {
    PAGEIO_CHECK(state::has_any(word_.fetch_sub(state::one_reuse), state::reuses));
  }
  // False if the page is not there.
  bool begin_draining() {
    using namespace state;
    const auto is_there = [](FrameState word) { return state::has_all(word, mapped | valid); };
    return is_there(
        update([&](FrameState word) { return is_there(word) ? word | draining : word; }));
  }
  void end_draining() {
    word_.fetch_and(~state::draining);
    end_sleep();
  }
  // Sets `continuously_pinned` if the frame is pinned. Returns the word as it was.
  FrameState watch_pins() {
    return update([](FrameState word) {
      return state::has_any(word, state::pins) ? word | state::continuously_pinned : word;
    });
  }

  // The latch, whose protocol is in latch.hpp. `hold` is shared or exclusive.

  static constexpr FrameState conflicts_with(Hold hold) {
    return state::exclusive | (hold == Hold::exclusive ? state::sharers : 0);
  }
  // These two are for one who is not in the queue.
  static constexpr FrameState obstacles_to(Hold hold) {
    using namespace state;
    return conflicts_with(hold) | (hold == Hold::shared ? queued : hand_over);
  }
  bool try_latch(Hold hold) { return try_latch_unless(hold, obstacles_to(hold)); }
  // For the front of the queue.
  bool try_latch_in_turn(Hold hold) { return try_latch_unless(hold, conflicts_with(hold)); }
  // Takes the latch; or sets `queued` and returns false.
  bool latch_or_queue(Hold hold) {
    const FrameState obstacles = obstacles_to(hold);
    const FrameState before = update([&](FrameState word) {
      return state::has_any(word, obstacles) ? word | state::queued : word + latch_of(hold);
    });
    return !state::has_any(before, obstacles);
  }
  // Replaces `queued` and `hand_over`.
  void describe_queue(FrameState flags) {
    using namespace state;
    constexpr FrameState all = queued | hand_over;
    if ((load() & all) != flags) update([&](FrameState word) { return (word & ~all) | flags; });
  }
  Wake unlatch(Hold hold) { return remove_and_wake(latch_of(hold)); }
  Wake downgrade() { return remove_and_wake(state::exclusive, state::one_sharer); }

  // On success, `seen` becomes the word to sleep on.
  bool try_announce_sleep(FrameState& seen) {
    const FrameState announced = seen | state::sleepers;
    if (announced != seen && !word_.compare_exchange_strong(seen, announced)) return false;
    seen = announced;
    return true;
  }
  void sleep(FrameState announced, std::optional<std::chrono::nanoseconds> timeout = {}) const {
    os::futex_wait_low(word_, announced, timeout);
  }
  // Makes all who sleep, or are about to, look again.
  void end_sleep() {
    word_.fetch_and(~state::sleepers);
    wake_threads();
  }
  void wake_threads() const { os::futex_wake_all_low(word_); }

  // Write-back.

  // These two return the word as it was.
  FrameState mark_provisional() {
    using namespace state;
    return update([](FrameState word) {
      return state::has_any(word, dirty) ? word : word | dirty | provisional;
    });
  }
  // A page that is not valid has no bytes to be clean with, and fails.
  FrameState mark_clean_again() {
    using namespace state;
    return update([](FrameState word) {
      if (!state::has_any(word, valid)) return (word | failed) & ~(dirty | provisional);
      return state::has_any(word, provisional) ? word & ~(dirty | provisional) : word;
    });
  }
  void confirm_dirty(FrameState also = 0) {
    const auto confirmed = [&](FrameState word) { return (word | also) & ~state::provisional; };
    const FrameState seen = load();
    PAGEIO_CHECK(state::has_any(seen, state::exclusive));
    if (confirmed(seen) != seen) update(confirmed);
  }
  // Becomes a sharer even if a writer has the latch, which puts the caller before all later
  // writers. It must then wait for `exclusive` to go before it looks at the page.
  bool try_share_for_write(FrameState& seen) {
    return word_.compare_exchange_strong(seen, seen + state::one_sharer);
  }
  // False if the page is not mapped, is clean, or is being written already.
  bool begin_write() {
    using namespace state;
    const auto can_begin = [](FrameState word) {
      return (word & (mapped | dirty | writing)) == (mapped | dirty);
    };
    return can_begin(update([&](FrameState word) {
      PAGEIO_CHECK(state::has_any(word, sharers) && !state::has_any(word, exclusive));
      return can_begin(word) ? (word | writing | staged) & ~dirty : word;
    }));
  }
  Wake end_staging() { return remove_and_wake(state::staged); }
  Wake refuse_write() { return remove_and_wake(state::writing | state::staged, state::dirty); }
  Wake end_write(bool succeeded) {
    return remove_and_wake(state::writing | (load() & state::staged), succeeded ? 0 : state::dirty);
  }

 private:
  static constexpr FrameState latch_of(Hold hold) {
    if (hold == Hold::pin) return 0;
    return hold == Hold::shared ? state::one_sharer : state::exclusive;
  }

  // `part` is one sharer, or flags.
  static constexpr bool contains(FrameState word, FrameState part) {
    return part == state::one_sharer ? state::has_any(word, state::sharers)
                                     : state::has_all(word, part);
  }

  bool try_latch_unless(Hold hold, FrameState obstacles) {
    FrameState seen = load(std::memory_order_relaxed);
    do {
      if (state::has_any(seen, obstacles)) return false;
    } while (!word_.compare_exchange_weak(seen, seen + latch_of(hold)));
    return true;
  }

  // Replaces the word by `change(word)` in one step, and returns what it was.
  template <class Change>
  FrameState update(Change change) {
    FrameState before = load(std::memory_order_relaxed);
    while (!word_.compare_exchange_weak(before, change(before))) {
    }
    return before;
  }

  Wake remove_and_wake(FrameState removed, FrameState added = 0) {
    using namespace state;
    const FrameState woken = removed == one_sharer ? 0 : sleepers;
    // A write that has failed leaves the page dirty, whatever the holder of its latch does.
    const FrameState cleared = woken | (added == dirty ? provisional : 0);
    const FrameState before = update([&](FrameState word) {
      const FrameState rest = (word - removed) & ~cleared;
      return added == one_sharer ? rest + added : rest | added;
    });
    PAGEIO_CHECK(contains(before, removed));
    // Write-back can be a sharer beside a writer, and readers may join it when that has left.
    const bool frees_latch =
        removed == exclusive || (removed == one_sharer && (before & sharers) == one_sharer);
    return {.sleepers = state::has_any(before, woken),
            .queue = frees_latch && state::has_any(before, queued)};
  }

  os::Atomic<FrameState>& word_;
};

}  // namespace pageio::detail
