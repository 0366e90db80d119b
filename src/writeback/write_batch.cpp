#include "writeback/write_batch.hpp"

#include <algorithm>
#include <utility>

#include "checksum/checksum.hpp"
#include "file/open_file.hpp"

namespace pageio::detail {

std::optional<PageCopy> copy_for_writing(FrameStore& store, const FrameSnapshot& page,
                                         std::span<std::byte> copy) {
  Frame& frame = *page.frame;
  std::optional<PageCopy> made;
  // The frame may have been reused before the caller latched it. From then on its tag is stable.
  if (page.is_in(frame.word().load()) && frame.word().begin_write()) {
    // A write that failed may have left the page torn, so it is repeated all the same.
    const IoError last = frame.io_error;
    const bool is_dead = frame.is_dead && (!last || last == IoError(Errc::log_failed));
    if (!is_dead) std::ranges::copy(store.bytes_of(frame), copy.begin());
    frame.has_image = false;  // No other sharer touches it, because we have set `writing`.
    PageLsns& lsns = store.lsns_of(frame);
    lsns.dirty.move_to(lsns.writing);
    made = {lsns.newest.load(std::memory_order_relaxed), is_dead};
  }
  store.waiters().unlatch(frame, Hold::shared);
  return made;
}

// Pages are left only if the log hook has exited the thread.
WriteBatch::~WriteBatch() {
  PAGEIO_CHECK(!room_);
  if (count_ > 0) staging_.refuse(places(), Errc::log_failed);
}

Staging::Place WriteBatch::room() const {
  PAGEIO_CHECK(room_);
  return *room_;
}

bool WriteBatch::continues_run(const FrameSnapshot& page) const {
  if (count_ == 0) return false;
  const FrameSnapshot& last = staging_.page_in(places().back());
  return page.file_id == last.file_id && page.block == last.block + 1;
}

std::uint32_t WriteBatch::share_of(const FrameSnapshot& page) const {
  const WriteShares::Weights weights = staging_.weights(page.is_copied);
  if (!continues_run(page)) return weights.request;
  return last_run_pages_ * weights.page >= weights.request ? weights.page : 0;
}

bool WriteBatch::try_prepare(const FrameSnapshot& page) {
  const WriteShares& shares = store_.write_shares();
  if (count_ == 0 ? !shares.has_room_for_a_batch(page.file_id, page.device)
                  : !shares.has_room(page.file_id, page.device, share_of(page))) {
    return false;
  }
  if (!room_) room_ = staging_.try_take();
  return room_.has_value();
}

// A file that has writes in flight goes at their pace. Otherwise others are in its way.
void WriteBatch::prepare(const FrameSnapshot& page) {
  if (try_prepare(page)) return;
  submit();
  const os::Clock::time_point start = os::Clock::now();
  std::optional<Io::Urgency> urgency;
  if (bulk_ == Staging::Bulk::none) urgency.emplace(io_);
  const StagingLine::Turn turn(staging_.line, page.file_id);
  while (!try_prepare(page)) {
    if (!io_.finish_oldest_writes_of(page.file_id))
      io_.wait_for_any_write([&] { return try_prepare(page); });
    if (room_) break;
  }
  waited_ += os::Clock::now() - start;
}

bool WriteBatch::try_add(const FrameSnapshot& page, FrameState seen) {
  if (!page.frame->word().try_share_for_write(seen)) return false;
  const std::optional<PageCopy> copy = copy_for_writing(store_, page, staging_.bytes_of(room()));
  if (copy) take_copy(page, *copy);
  return copy.has_value();
}

void WriteBatch::add(const FrameSnapshot& page, std::span<const std::byte> bytes, PageCopy copy) {
  prepare(page);
  std::ranges::copy(bytes, staging_.bytes_of(room()).begin());
  take_copy(page, copy);
}

void WriteBatch::take_copy(const FrameSnapshot& page, PageCopy copy) {
  const auto [newest_lsn, is_dead] = copy;
  const Staging::Place place = room();
  room_.reset();
  staging_.fill(place, page, share_of(page), bulk_, is_dead);
  // A page that is bound to be refused must not take the rest of its batch with it.
  const bool is_covered = may_ask_log_ || newest_lsn <= store_.log().durable();
  if (!is_covered ||
      (!is_dead && !can_be_stored(page.file->target().checksum, staging_.bytes_of(place)))) {
    staging_.refuse(std::span(&place, 1), is_covered ? Errc::invalid_argument : Errc::log_failed);
    return;
  }
  if (may_ask_log_) newest_lsn_ = std::max(newest_lsn_, newest_lsn);
  last_run_pages_ = continues_run(page) ? last_run_pages_ + 1 : 1;
  if (last_run_pages_ == 1) ++runs_;
  places_[count_++] = place;
  if (count_ == store_.batch_pages() ||
      runs_ * staging_.weights(page.is_copied).request > staging_.place_count() / 8)
    submit();
}

void WriteBatch::submit(Batch::Then then) {
  if (const auto unused = std::exchange(room_, std::nullopt)) staging_.give_back(*unused);
  if (count_ == 0) return;
  const bool is_covered = log_.make_durable(std::exchange(newest_lsn_, 0));
  const auto all = std::span(places_).first(count_);
  count_ = runs_ = 0;
  is_covered ? staging_.write(all, then) : staging_.refuse(all, Errc::log_failed);
}

}  // namespace pageio::detail
