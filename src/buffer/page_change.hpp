// Follows a page from the making of its WriteGuard until that lets go.
//
// A change that the engine did not mark would be shown to readers and never stored, and a
// checkpoint would miss a page whose record is in the log but whose mark has yet to come. So a
// guard begins by marking a clean page provisionally dirty, and by summing its bytes. If it ends
// with no mark and the same sum, the page is clean again.
//
// An overwrite that is given up must not leave zeros. So it keeps a copy of a page that was in the
// pool. One that was not has no old bytes to go back to, and is not `valid` until the guard ends:
// other threads wait for that as for a read, and after an undo they read the page from its file.
#pragma once

#include <cstddef>
#include <cstdint>

#include "buffer/frame.hpp"
#include "buffer/latch.hpp"
#include "buffer/log_state.hpp"

namespace pageio::detail {

// Each frame has one. Its exclusive latch guards the members that are not atomic.
struct alignas(os::cache_line_bytes) PageChange {
  enum class Mark : std::uint8_t { none, unlogged, logged };
  // How the page of an overwrite gets its old bytes back.
  enum class Undo : std::uint8_t { none, from_copy, to_zeros, from_file };

  PageLsns lsns;
  os::Atomic<bool> has_unlogged_change;  // Since the page was last clean.

  // These concern the present guard.
  os::Atomic<Mark> mark;
  os::Atomic<Undo> undo;  // The thread that took the latch may look, though the guard has moved.
  int exceptions;         // Those that were in flight when the overwrite began.
  std::byte* copy;        // For Undo::from_copy. It is owned, but the array runs no destructors.
  std::uint64_t sum;
  Lsn durable_at_latch;
};

static_assert(sizeof(PageChange) == os::cache_line_bytes);

// Why a dirty page that is being dropped has not been written. Nothing, if no write failed and the
// engine's log can redo all its changes. `word` is the frame's.
IoError cause_of_loss(FrameStore& store, const Frame& frame, FrameState word) noexcept;

// The caller of each of the rest has the frame's exclusive latch.

// False if the page has been dropped, so that no change to it could be stored.
[[nodiscard]] bool begin_change(FrameStore& store, Frame& frame) noexcept;
// The same, and it zeroes the page. It throws std::bad_alloc before it has changed anything.
[[nodiscard]] bool begin_overwrite(FrameStore& store, Frame& frame, PageChange::Undo undo);

void mark_change(FrameStore& store, Frame& frame) noexcept;
void mark_change(FrameStore& store, Frame& frame, Lsn record_end) noexcept;

// For a page that is provisionally dirty.
[[nodiscard]] bool has_changed(FrameStore& store, const Frame& frame) noexcept;

// What becomes of an overwrite.
enum class Ending : std::uint8_t { keep, undo, undo_if_unwinding };

// Only if Frame::has_change is set.
void end_change(FrameStore& store, Frame& frame, Ending ending) noexcept;

// What a WriteGuard does just before its latch is released.
inline void end_guard(FrameStore& store, Frame& frame, Ending ending) noexcept {
  if (frame.has_change) end_change(store, frame, ending);
  disown_latch(frame);
}

}  // namespace pageio::detail
