// Pins and guards.
#include <pageio/page.hpp>

#include "buffer/frame_store.hpp"
#include "buffer/latch.hpp"

namespace pageio {
namespace {

using namespace detail::state;
using detail::Hold;

Error read_only_error(BlockNumber block) {
  return {Errc::read_only, {.operation = "write", .block = block}};
}

}  // namespace

ReadGuard Pin::read() && noexcept {
  page().store->waiters().latch(*page().frame, Hold::shared);
  return ReadGuard(take());
}

Result<WriteGuard> Pin::write() && {
  if (!page().frame->word().has_any(writable)) return read_only_error(block());
  page().store->waiters().latch(*page().frame, Hold::exclusive);
  return WriteGuard(take());
}

Result<ReadGuard> Pin::try_read() {
  if (!detail::try_latch(*page().frame, Hold::shared)) return Error(Errc::latched);
  return ReadGuard(take());
}

Result<WriteGuard> Pin::try_write() {
  if (!page().frame->word().has_any(writable)) return read_only_error(block());
  if (!detail::try_latch(*page().frame, Hold::exclusive)) return Error(Errc::latched);
  return WriteGuard(take());
}

Pin ReadGuard::unlatch() && noexcept {
  page().store->waiters().unlatch(*page().frame, Hold::shared);
  return Pin(take());
}

void WriteGuard::mark_dirty() noexcept { page().store->mark_dirty(*page().frame); }

void WriteGuard::mark_dirty(Lsn lsn) noexcept {
  detail::PageLsns& lsns = page().store->lsns_of(*page().frame);
  lsns.dirty.lower_to(lsn);
  if (lsn > lsns.newest.load(std::memory_order_relaxed))
    lsns.newest.store(lsn, std::memory_order_relaxed);
  mark_dirty();
}

// A page is copied for writing under its shared latch, so the answer holds as long as this guard.
bool WriteGuard::needs_image() const noexcept { return !page().frame->has_image; }

void WriteGuard::mark_imaged(Lsn record_end) noexcept {
  mark_dirty(record_end);
  page().frame->has_image = true;
}

Pin WriteGuard::unlatch() && noexcept {
  detail::disown_latch(*page().frame);
  page().store->waiters().unlatch(*page().frame, Hold::exclusive);
  return Pin(take());
}

}  // namespace pageio
