// The parts of an optimistic read that take a pin. FrameHead describes the protocol.
#include <pageio/file.hpp>

#include "buffer/frame_store.hpp"
#include "buffer/latch.hpp"
#include "os/spin.hpp"
#include "os/thread_counter.hpp"

namespace pageio {

using detail::Frame;
using detail::Hold;

Result<detail::FrameVersion> File::pin_to_look(BlockNumber block, IfLatched if_latched) const {
  if (detail::this_thread_counts.process == 0 && os::ThreadCounters::prepare_this_thread()) {
    const detail::FrameVersion seen = detail::find_hot_page(*index_, block);
    if (seen.frame != nullptr) return seen;
  }
  Result<Pin> pinned = pin(block);
  if (!pinned) return pinned.error();
  const detail::PageRef page = take_page(*pinned);
  Pin unpin(page);
  Frame& frame = *page.frame;
  std::uint64_t version = 0;
  const bool is_stable = os::spin_until([&] {
    version = frame.version.load(std::memory_order_acquire);
    return frame.is_stable();
  });
  if (!is_stable && if_latched == IfLatched::wait) {
    const os::NoCancellation no_cancellation;
    if (detail::is_held_by_this_thread(frame)) return file_->error(Errc::page_held, "read", block);
    const ReadGuard in_turn = std::move(unpin).read();
    return detail::FrameVersion{page.frame, frame.version, page.bytes.data()};
  }
  // The caller is likely to try again at once, and the writer may be waiting for this CPU.
  if (!is_stable) os::yield();
  return detail::FrameVersion{page.frame, is_stable ? version : 0, page.bytes.data()};
}

template <class Guard>
Result<Guard> OptimisticRead::latch(Hold hold, IfLatched if_latched) const {
  if (!*this) return Error(Errc::page_changed);
  detail::FrameStore& store = *index_->store;
  if (store.in_forked_child()) return Error(Errc::wrong_process);
  if (hold == Hold::exclusive && !index_->file->writable) {
    return index_->file->error(Errc::read_only, "write", block_);
  }
  auto& frame = static_cast<Frame&>(*seen_.frame);
  const bool waits = if_latched == IfLatched::wait;
  // Another upgrade may have the latch only until it finds that it is too late.
  const auto may_be_unchanged = [&] {
    return validate() || (waits && frame.version == seen_.version &&
                          frame.word().has_all(detail::state::mapped | detail::state::valid) &&
                          frame.latch_owner != os::thread_number());
  };
  for (;;) {
    if (!may_be_unchanged()) return Error(Errc::page_changed);
    // The visit was counted when it began.
    if (store.try_pin(frame, *index_->file, block_, detail::state::valid, 0, Hold::pin,
                      /*is_new_visit=*/false))
      break;
    if (!may_be_unchanged()) return Error(Errc::page_changed);
    if (frame.word().has_any(detail::state::too_many_pins)) return Error(Errc::pool_exhausted);
    if (!waits) return Error(Errc::latched);
    detail::wait_until_clear(frame, detail::state::draining);
  }
  Pin pinned(store.reference(frame, block_));
  if (waits) {
    store.waiters().latch(frame, hold);
  } else if (!detail::try_latch(frame, hold)) {
    return Error(validate() ? Errc::latched : Errc::page_changed);
  }
  if (frame.version == seen_.version) {
    Guard guard(take_page(pinned));
    if (hold == Hold::exclusive && !begin_change(store, frame)) return Error(Errc::page_changed);
    return guard;
  }
  // The version stays as it is. Else two threads could make each other fail for ever.
  frame.latch_owner.store(0, std::memory_order_relaxed);
  store.waiters().unlatch(frame, hold);
  return Error(Errc::page_changed);
}

Result<ReadGuard> OptimisticRead::read() const {
  return latch<ReadGuard>(Hold::shared, IfLatched::wait);
}

Result<WriteGuard> OptimisticRead::write() const {
  return latch<WriteGuard>(Hold::exclusive, IfLatched::wait);
}

Result<ReadGuard> OptimisticRead::try_read() const {
  return latch<ReadGuard>(Hold::shared, IfLatched::go_on);
}

Result<WriteGuard> OptimisticRead::try_write() const {
  return latch<WriteGuard>(Hold::exclusive, IfLatched::go_on);
}

OptimisticRead ReadGuard::downgrade_to_optimistic() && noexcept {
  const ReadGuard until_the_version_is_taken(take());
  const detail::PageRef& held = until_the_version_is_taken.page();
  if (!held.frame->word().has_any(detail::state::mapped)) return {};
  return {held.frame->file.load()->index,
          held.block,
          {held.frame, held.frame->version, held.bytes.data()}};
}

OptimisticRead WriteGuard::downgrade_to_optimistic() && noexcept {
  return std::move(*this).downgrade().downgrade_to_optimistic();
}

}  // namespace pageio
