// The parts of an optimistic read that take a pin. FrameHead describes the protocol.
#include <pageio/file.hpp>

#include "buffer/frame_store.hpp"
#include "buffer/latch.hpp"
#include "os/spin.hpp"
#include "os/thread_counter.hpp"

namespace pageio {

using detail::Frame;
using detail::Hold;

Result<detail::FrameVersion> File::pin_to_look(BlockNumber block) const {
  if (detail::this_thread_counts.process == 0 && os::ThreadCounters::prepare_this_thread()) {
    const detail::FrameVersion seen = detail::find_hot_page(*index_, block);
    if (seen.frame != nullptr) return seen;
  }
  Result<Pin> pinned = pin(block);
  if (!pinned) return pinned.error();
  const detail::PageRef page = take_page(*pinned);
  const Pin unpin(page);
  const Frame& frame = *page.frame;
  std::uint64_t version = 0;
  const bool is_stable = os::spin_until([&] {
    version = frame.version.load(std::memory_order_acquire);
    return frame.is_stable();
  });
  // The caller is likely to try again at once, and the writer may be waiting for this CPU.
  if (!is_stable) os::yield();
  return detail::FrameVersion{page.frame, is_stable ? version : 0, page.bytes.data()};
}

template <class Guard>
Result<Guard> OptimisticRead::try_latch(Hold hold) const {
  detail::FrameStore& store = *index_->store;
  if (store.in_forked_child()) return Error(Errc::wrong_process);
  if (hold == Hold::exclusive && !index_->file->writable) {
    return index_->file->error(Errc::read_only, "write", block_);
  }
  if (!validate()) return Error(Errc::page_changed);

  // The visit was counted when it began.
  auto& frame = static_cast<Frame&>(*seen_.frame);
  if (!store.try_pin(frame, *index_->file, block_, detail::state::valid, 0, Hold::pin,
                     /*is_new_visit=*/false)) {
    if (!validate()) return Error(Errc::page_changed);
    return Error(frame.word().has_any(detail::state::too_many_pins) ? Errc::pool_exhausted
                                                                    : Errc::latched);
  }
  Pin pinned(store.reference(frame, block_));
  if (!detail::try_latch(frame, hold))
    return Error(validate() ? Errc::latched : Errc::page_changed);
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

Result<ReadGuard> OptimisticRead::try_read() const { return try_latch<ReadGuard>(Hold::shared); }

Result<WriteGuard> OptimisticRead::try_write() const {
  return try_latch<WriteGuard>(Hold::exclusive);
}

}  // namespace pageio
