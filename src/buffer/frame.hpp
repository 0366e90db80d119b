// The descriptor of one page's worth of the pool. Pins, the latch and all flags share one word, so
// that every change is one atomic step.
//
//   free --claim--> reading --> valid <--> dirty --> writing --> valid --evict--> free
//                          \--> failed ---------------------------------evict--> free
//
// `file` and `block` change only while the word is 0. A frame whose page was dropped while pinned
// loses `mapped`: its holders keep its bytes, and nobody else can find it.
#pragma once

#include <pageio/error.hpp>

#include <atomic>
#include <cstdint>

#include "io/io.hpp"

namespace pageio::detail {

class OpenFile;
using FrameId = std::uint32_t;
using FrameState = std::uint64_t;

namespace state {

// Threads sleep on the low half, so all that they wait for is there.
inline constexpr FrameState one_sharer = 1;
inline constexpr FrameState sharers = (one_sharer << 22) - 1;
inline constexpr FrameState exclusive = FrameState{1} << 22;
inline constexpr FrameState writer_waiting = FrameState{1} << 23;  // It stops new readers.
inline constexpr FrameState writing = FrameState{1} << 24;  // A copy is on its way to the file.
inline constexpr FrameState sleepers = FrameState{1} << 25;
inline constexpr FrameState mapped = FrameState{1} << 26;  // In the page table.
inline constexpr FrameState writable = FrameState{1} << 27;
inline constexpr FrameState staged = FrameState{1} << 28;          // The copy has no request yet.
inline constexpr FrameState writer_starved = FrameState{1} << 29;  // It stops new writers too.

inline constexpr FrameState one_pin = FrameState{1} << 32;
inline constexpr FrameState pins = sharers << 32;
inline constexpr FrameState too_many_pins = one_pin << 21;
inline constexpr FrameState reading = FrameState{1} << 54;  // This is the request's own pin.
inline constexpr FrameState valid = FrameState{1} << 55;
inline constexpr FrameState failed = FrameState{1} << 56;
inline constexpr FrameState dirty = FrameState{1} << 57;
inline constexpr FrameState prefetched = FrameState{1} << 58;  // Read ahead, and not pinned since.
inline constexpr FrameState reserved_by_stream = FrameState{1} << 59;  // A stream is coming for it.
inline constexpr FrameState continuously_pinned = FrameState{1}
                                                  << 60;   // Pinned ever since this was set.
inline constexpr FrameState orphan = FrameState{1} << 61;  // Pinned when the pool went away.
inline constexpr FrameState one_reuse = FrameState{1} << 62;
inline constexpr FrameState reuses = 3 * one_reuse;

inline constexpr FrameState held = pins | sharers | exclusive | reading | writing;

constexpr bool has_all(FrameState word, FrameState flags) { return (word & flags) == flags; }
constexpr bool has_any(FrameState word, FrameState flags) { return (word & flags) != 0; }

// The word after one more pin. The first use of a page that was read ahead is no reuse.
constexpr FrameState pinned(FrameState word, bool is_new_visit) {
  const bool counts = is_new_visit && !has_any(word, prefetched) && !has_all(word, reuses);
  const FrameState ended =
      prefetched | reserved_by_stream | (has_any(word, pins) ? 0 : continuously_pinned);
  return (word & ~ended) + one_pin + (counts ? one_reuse : 0);
}

}  // namespace state

struct alignas(64) Frame {
  [[nodiscard]] bool holds(const OpenFile& owner, BlockNumber number) const {
    return block.load(std::memory_order_relaxed) == number &&
           file.load(std::memory_order_relaxed) == &owner;
  }

  // Replaces the word by `change(word)` in one step, and returns what it was.
  template <class Change>
  FrameState update(Change change) {
    FrameState before = word.load(std::memory_order_relaxed);
    while (!word.compare_exchange_weak(before, change(before))) {
    }
    return before;
  }

  std::atomic<FrameState> word;
  std::atomic<OpenFile*> file;  // Follow it only while the frame is mapped and must stay so.
  std::atomic<BlockNumber> block;
  std::atomic<IoWaitRef> wait_ref;         // While `reading`, or `writing` and not `staged`.
  std::atomic<std::uint32_t> next;         // The page table's.
  std::atomic<std::uint32_t> latch_owner;  // The thread_number() that took the exclusive latch.
  std::atomic<IoError> io_error;           // Of the last read or write to end.
  std::uint8_t queue;                      // Replacement's.
  bool has_image;  // In the log, since the last copy for writing. Guarded by the latch.
};

static_assert(sizeof(Frame) == 64);

}  // namespace pageio::detail
