#include "writeback/staging.hpp"

#include <algorithm>

#include "file/open_file.hpp"

namespace pageio::detail {

Staging::Staging(FrameStore& store, Io& io)
    : store_(store),
      io_(io),
      request_pages_(
          std::clamp(2 * PageMemory::staged_batches * store.batch_pages() / io.slot_count(), 1U,
                     store.batch_pages())),
      free_(PageMemory::staged_batches * store.batch_pages()),
      staged_(std::size_t{PageMemory::staged_batches} * store.batch_pages()) {}

std::optional<Staging::Place> Staging::try_take() {
  std::optional<Place> taken;
  free_.take(1, FreeSet::Part::all, [&](Place place) { taken = place; });
  return taken;
}

void Staging::give_back(Place place) {
  free_.give_back(place);
  io_.wake_those_who_wait_for_writes();
}

void Staging::fill(Place place, const FrameSnapshot& page, std::uint32_t share) {
  staged_[place] = {page, share};
  if (share > 0) store_.write_shares().add(page.file_id, page.device, share);
}

FrameSnapshot Staging::empty(Place place) {
  const auto [page, share] = staged_[place];
  free_.give_back(place);
  if (share > 0) store_.write_shares().add(page.file_id, page.device, -std::int64_t{share});
  return page;
}

void Staging::start_write(Batch& batch, std::span<const Place> run) {
  const FrameSnapshot& first = page_in(run[0]);  // A frame that is `writing` keeps its file open.
  if (!batch.begin(IoOperation::write, first.file->target(), first.block * store_.page_bytes(),
                   *this)) {
    refuse(run, Errc::closed);
    return;
  }
  for (const Place place : run) {
    batch.add_page(offset_of(place));
    Frame& frame = *page_in(place).frame;
    frame.wait_ref.store(batch.wait_ref(), std::memory_order_relaxed);
    store_.waiters().wake(frame, frame.word().end_staging());
  }
  batch.commit();
}

void Staging::refuse(std::span<const Place> places, IoError io_error) {
  for (const Place place : places) {
    Frame& frame = *empty(place).frame;
    frame.io_error = io_error;
    store_.waiters().wake(frame, frame.word().refuse_write());
  }
  io_.wake_those_who_wait_for_writes();
}

void Staging::finished(const Transfer& transfer) noexcept {
  transfer.for_each_outcome([&](std::uint64_t offset, IoError io_error) {
    const FrameSnapshot page =
        empty(static_cast<Place>((offset - offset_of(0)) / store_.page_bytes()));
    page.file->after_write(page.block, !io_error);
    if (!io_error) store_.lsns_of(*page.frame).writing.move_to(page.file->unsynced);
    page.frame->io_error.store(io_error, std::memory_order_release);
    store_.end_write(*page.frame, !io_error);
  });
}

}  // namespace pageio::detail
