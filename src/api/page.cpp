// Pins and guards.
#include <pageio/page.hpp>

#include <algorithm>

#include "buffer/frame_store.hpp"
#include "buffer/latch.hpp"

namespace pageio {
namespace {

using namespace detail::state;

Error read_only_error(BlockNumber block) {
  return {Errc::read_only, {.operation = "write", .block = block}};
}

}  // namespace

void detail::release(Frame& frame, FrameStore& store, Hold hold) noexcept {
  FrameState latch = hold == Hold::shared ? one_sharer : 0;
  if (hold == Hold::exclusive) {
    frame.latch_owner.store(0, std::memory_order_relaxed);
    latch = exclusive;
  }
  // Once the pin is gone the frame may be too, so sleepers are woken first.
  FrameState word = frame.word.load(std::memory_order_relaxed);
  for (;;) {
    if (latch != 0 && has_any(word, sleepers)) [[unlikely]] {
      // In a forked child, the parked belong to threads that do not exist.
      if (store.in_forked_child()) return;
      store.relinquish(frame, std::exchange(latch, 0));
    } else if (frame.word.compare_exchange_weak(word, word - one_pin - latch)) {
      break;
    }
  }
  if ((word & (orphan | pins)) == (orphan | one_pin)) [[unlikely]]
    store.orphan_released();
}

ReadGuard Pin::read() && noexcept {
  detail::latch_shared(*page().frame);
  return ReadGuard(take());
}

Result<WriteGuard> Pin::write() && {
  if (!has_any(page().frame->word, writable)) return read_only_error(block());
  detail::latch_exclusive(*page().frame);
  return WriteGuard(take());
}

Result<ReadGuard> Pin::try_read() {
  if (!detail::try_latch_shared(*page().frame)) return Error(Errc::latched);
  return ReadGuard(take());
}

Result<WriteGuard> Pin::try_write() {
  if (!has_any(page().frame->word, writable)) return read_only_error(block());
  if (!detail::try_latch_exclusive(*page().frame)) return Error(Errc::latched);
  return WriteGuard(take());
}

Pin ReadGuard::unlatch() && noexcept {
  page().store->relinquish(*page().frame, one_sharer);
  return Pin(take());
}

void WriteGuard::mark_dirty() noexcept { page().frame->word |= dirty; }

void WriteGuard::mark_dirty(Lsn lsn) noexcept {
  detail::PageLsns& lsns = page().store->lsns_of(*page().frame);
  lsns.dirty.lower_to(lsn);
  lsns.newest = std::max(lsns.newest, lsn);
  mark_dirty();
}

// A page is copied for writing under its shared latch, so the answer holds as long as this guard.
bool WriteGuard::needs_image() const noexcept { return !page().frame->has_image; }

void WriteGuard::mark_imaged(Lsn record_end) noexcept {
  mark_dirty(record_end);
  page().frame->has_image = true;
}

Pin WriteGuard::unlatch() && noexcept {
  page().frame->latch_owner.store(0, std::memory_order_relaxed);
  page().store->relinquish(*page().frame, exclusive);
  return Pin(take());
}

}  // namespace pageio
