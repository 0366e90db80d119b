#include "buffer/page_change.hpp"

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

#include "buffer/frame_store.hpp"
#include "checksum/checksum.hpp"

namespace pageio::detail {
namespace {

using Mark = PageChange::Mark;
using Undo = PageChange::Undo;
using OldBytes = std::unique_ptr<std::byte[]>;  // NOLINT(modernize-avoid-c-arrays)

// `word` is the frame's, from after the latch was taken. False if the page has been dropped.
bool track_change(FrameStore& store, Frame& frame, FrameState word) {
  PageChange& change = store.change_of(frame);
  frame.has_change = true;
  if (!state::has_any(word, state::dirty | state::writing)) {
    change.lsns.clear();
    change.has_unlogged_change.store(false, std::memory_order_relaxed);
  }
  if (store.log().is_in_use()) {
    const LogState::Before before = store.log().now();
    change.lsns.latched.lower_to(before.last_record_end);
    change.durable_at_latch = before.durable;
  }
  const bool is_mapped = state::has_any(word, state::dirty) ? state::has_any(word, state::mapped)
                                                            : store.mark_provisionally_dirty(frame);
  // A dead page's write may have been skipped, so its bytes are not the file's, changed or not.
  if (frame.is_dead && is_mapped) frame.word().confirm_dirty();
  frame.is_dead = false;
  return is_mapped;
}

// A repair needs to know the version that the next write will replace. Here it is still at hand.
void note_stored_version(FrameStore& store, Frame& frame, Undo undo) {
  if (!frame.needs_sums) return;
  frame.needs_sums = false;
  const PageVersion stored = store.stored_version_of(frame);
  if (undo == Undo::none || undo == Undo::from_copy) {
    stored.set(store.bytes_of(frame));
  } else {
    stored.set(undo == Undo::to_zeros ? PageVersion::Kind::zeros : PageVersion::Kind::unknown);
  }
}

void undo_overwrite(FrameStore& store, Frame& frame, Undo undo, const std::byte* copy) {
  const std::span<std::byte> bytes = store.bytes_of(frame);
  if (undo == Undo::from_copy) std::copy_n(copy, bytes.size(), bytes.begin());
  if (undo == Undo::to_zeros) std::ranges::fill(bytes, std::byte{0});
  if (undo == Undo::from_file) frame.io_error = IoError::cancelled();
  frame.has_image = frame.is_dead = false;
  store.mark_clean_again(frame, /*has_unmarked_change=*/false);
}

void note_unlogged_change(FrameStore& store, PageChange& change) {
  change.has_unlogged_change.store(true, std::memory_order_relaxed);
  // Before the first record it may be redo, and the log that it came from is still needed.
  if (store.log().is_in_use() && !store.log().has_records()) change.lsns.dirty.lower_to(0);
}

}  // namespace

IoError cause_of_loss(FrameStore& store, const Frame& frame, FrameState word) noexcept {
  const IoError io_error = frame.io_error;
  if (io_error && io_error != IoError(Errc::log_failed)) return io_error;
  const PageChange& change = store.change_of(frame);
  const bool is_latched = state::has_any(word, state::exclusive);
  if (!change.has_unlogged_change && (!is_latched || change.mark == Mark::logged)) return {};
  return io_error && !is_latched ? io_error : Errc::latched;
}

bool begin_change(FrameStore& store, Frame& frame) noexcept {
  if (store.in_forked_child()) return false;
  const FrameState word = frame.word().load();
  if (state::has_any(word, state::dirty)) {
    frame.is_dead = false;
    if (!store.log().is_in_use()) return state::has_any(word, state::mapped);
  } else {
    store.change_of(frame).sum = fingerprint_of(store.bytes_of(frame));
    note_stored_version(store, frame, Undo::none);
  }
  return track_change(store, frame, word);
}

bool begin_overwrite(FrameStore& store, Frame& frame, Undo undo) {
  const std::span<std::byte> bytes = store.bytes_of(frame);
  PageChange& change = store.change_of(frame);
  if (undo == Undo::from_copy) {
    change.copy = new std::byte[bytes.size()];
    std::ranges::copy(bytes, change.copy);
  }
  note_stored_version(store, frame, undo);
  change.undo.store(undo, std::memory_order_relaxed);
  change.exceptions = std::uncaught_exceptions();
  std::ranges::fill(bytes, std::byte{0});
  if (track_change(store, frame, frame.word().load())) return true;
  end_change(store, frame, Ending::undo);
  return false;
}

// Without `has_change`, the page is dirty already, and has an unlogged change.
void mark_change(FrameStore& store, Frame& frame) noexcept {
  frame.is_dead = false;
  os::Atomic<Mark>& mark = store.change_of(frame).mark;
  if (!frame.has_change || mark.load(std::memory_order_relaxed) != Mark::none) return;
  mark.store(Mark::unlogged, std::memory_order_relaxed);
  frame.word().confirm_dirty();
}

void mark_change(FrameStore& store, Frame& frame, Lsn record_end) noexcept {
  PageChange& change = store.change_of(frame);
  frame.has_change = true;
  frame.is_dead = false;
  if (change.lsns.latched.get() == no_lsn) {  // The pool knew of no log when it gave the latch.
    change.lsns.latched.lower_to(0);
    change.durable_at_latch = 0;
    store.log().note_use();
  }
  change.lsns.dirty.lower_to(record_end);
  if (record_end > change.lsns.newest.load(std::memory_order_relaxed))
    change.lsns.newest.store(record_end, std::memory_order_relaxed);
  change.mark.store(Mark::logged, std::memory_order_relaxed);
  frame.word().confirm_dirty();
}

bool has_changed(FrameStore& store, const Frame& frame) noexcept {
  const PageChange& change = store.change_of(frame);
  return change.undo != Undo::none || fingerprint_of(store.bytes_of(frame)) != change.sum;
}

void end_change(FrameStore& store, Frame& frame, Ending ending) noexcept {
  frame.has_change = false;
  // A forked child has no pages, and a mutex may be held by a thread that does not exist.
  if (store.in_forked_child()) return;
  PageChange& change = store.change_of(frame);
  const Mark mark = change.mark.load(std::memory_order_relaxed);
  const Undo undo = change.undo.load(std::memory_order_relaxed);
  change.undo.store(Undo::none, std::memory_order_relaxed);
  const OldBytes copy(std::exchange(change.copy, nullptr));

  if (mark == Mark::logged) {
    const LogState::Before before{change.lsns.latched.get(), change.durable_at_latch};
    change.lsns.dirty.lower_to(store.log().note_record(change.lsns.newest, before));
  }
  const bool is_given_up =
      undo != Undo::none && ending != Ending::keep &&
      (ending == Ending::undo || std::uncaught_exceptions() > change.exceptions);
  if (is_given_up) {
    // The record was not given up with it, and other pages may have their part of that change.
    if (mark == Mark::logged && ending != Ending::undo) store.note_lost_change(frame);
    undo_overwrite(store, frame, undo, copy.get());
  } else if (undo != Undo::none || mark != Mark::none) {
    if (mark != Mark::logged) note_unlogged_change(store, change);
    frame.word().confirm_dirty(/*also=*/state::valid);
  } else if (frame.word().has_any(state::provisional)) {
    // An engine that has a log may leave a hint unmarked on purpose. Writing the page for that
    // could tear it, with no record to repair it.
    const bool changed = has_changed(store, frame);
    if (changed && !store.log().is_in_use()) {
      note_unlogged_change(store, change);
      frame.word().confirm_dirty();
    } else {
      store.mark_clean_again(frame, changed);
    }
  }
  change.lsns.latched.clear();
  change.mark.store(Mark::none, std::memory_order_relaxed);
}

}  // namespace pageio::detail
