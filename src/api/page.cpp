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

// For a page that has just been latched exclusively. After a failure only its pin is left.
Result<void> begin_writing(const detail::PageRef& page) {
  if (begin_change(*page.store, *page.frame)) return {};
  end_guard(*page.store, *page.frame, detail::Ending::keep);
  if (page.store->in_forked_child()) return Error(Errc::wrong_process);
  page.store->waiters().unlatch(*page.frame, Hold::exclusive);
  return Error(Errc::closed, {.operation = "write", .block = page.block});
}

}  // namespace

ReadGuard Pin::read() && noexcept {
  page().store->waiters().latch(*page().frame, Hold::shared);
  return ReadGuard(take());
}

Result<WriteGuard> Pin::write() && {
  if (!page().frame->word().has_any(writable)) return read_only_error(block());
  page().store->waiters().latch(*page().frame, Hold::exclusive);
  if (auto begun = begin_writing(page()); !begun) return begun.error();
  return WriteGuard(take());
}

Result<ReadGuard> Pin::try_read() {
  if (!detail::try_latch(*page().frame, Hold::shared)) return Error(Errc::latched);
  return ReadGuard(take());
}

Result<WriteGuard> Pin::try_write() {
  if (!page().frame->word().has_any(writable)) return read_only_error(block());
  if (!detail::try_latch(*page().frame, Hold::exclusive)) return Error(Errc::latched);
  if (auto begun = begin_writing(page()); !begun) return begun.error();
  return WriteGuard(take());
}

Pin ReadGuard::unlatch() && noexcept {
  page().store->waiters().unlatch(*page().frame, Hold::shared);
  return Pin(take());
}

void WriteGuard::mark_dirty() noexcept { mark_change(*page().store, *page().frame); }

void WriteGuard::mark_dirty(Lsn record_end) noexcept {
  mark_change(*page().store, *page().frame, record_end);
}

void WriteGuard::mark_dead() noexcept {
  mark_dirty();
  page().store->mark_dead(*page().frame);
}

void WriteGuard::mark_dead(Lsn record_end) noexcept {
  mark_dirty(record_end);
  page().store->mark_dead(*page().frame);
}

Result<void> WriteGuard::abandon() {
  if (page().store->change_of(*page().frame).undo == detail::PageChange::Undo::none) {
    return Error(Errc::invalid_argument,
                 {.operation = "abandon",
                  .block = block(),
                  .detail = "only a guard from File::overwrite has the old page to go back to"});
  }
  end_change(*page().store, *page().frame, detail::Ending::undo);
  release();
  return {};
}

// A page is copied for writing under its shared latch, so the answer holds as long as this guard.
bool WriteGuard::needs_image() const noexcept { return !page().frame->has_image; }

void WriteGuard::mark_imaged(Lsn record_end) noexcept {
  mark_dirty(record_end);
  page().frame->has_image = true;
}

Pin WriteGuard::unlatch() && noexcept {
  end_guard(*page().store, *page().frame, detail::Ending::keep);
  page().store->waiters().unlatch(*page().frame, Hold::exclusive);
  return Pin(take());
}

ReadGuard WriteGuard::downgrade() && noexcept {
  end_guard(*page().store, *page().frame, detail::Ending::keep);
  page().store->waiters().wake(*page().frame, page().frame->word().downgrade());
  return ReadGuard(take());
}

}  // namespace pageio
