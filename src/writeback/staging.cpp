#include "writeback/staging.hpp"

#include <algorithm>
#include <utility>

#include "file/open_file.hpp"
#include "os/limits.hpp"

namespace pageio::detail {
namespace {

// Takes items from the front of `rest` for as long as `goes_on(previous, next)`, and at most
// `most`.
template <class Item, class GoesOn>
std::span<Item> take_while(std::span<Item>& rest, std::size_t most, GoesOn goes_on) {
  std::size_t count = 1;
  while (count < std::min(rest.size(), most) && goes_on(rest[count - 1], rest[count])) ++count;
  return std::exchange(rest, rest.subspan(count)).first(count);
}

}  // namespace

Staging::Staging(FrameStore& store, Io& io)
    : store_(store),
      io_(io),
      usual_places_(std::uint32_t{PageMemory::usual_batches * PageMemory::batch_bytes} /
                    store.page_bytes()),
      request_pages_(std::clamp(2 * usual_places_ / io.slot_count(), 1U, usual_places_ / 8)),
      free_{FreeSet(usual_places_), FreeSet(place_count() - usual_places_)},
      staged_(place_count()),
      versions_(place_count() * PageVersion::words_for(store.page_bytes())) {}

std::optional<Staging::Place> Staging::try_take() {
  store_.memory().prepare_staging();
  std::optional<Place> taken;
  for (Place part = 0; part < free_.size() && !taken; ++part) {
    free_[part].take(1, FreeSet::Part::all,
                     [&](Place place) { taken = (part * usual_places_) + place; });
  }
  return taken;
}

void Staging::give_back(Place place) {
  free(place);
  io_.wake_those_who_wait_for_writes();
}

void Staging::fill(Place place, const FrameSnapshot& page, std::uint32_t share, Bulk bulk,
                   bool is_dead) {
  staged_[place] = {page, share, bulk, is_dead};
  if (share > 0) store_.write_shares().add(page.file_id, page.device, share);
}

FrameSnapshot Staging::empty(Place place) {
  const auto [page, share, bulk, is_dead, is_awaited] = staged_[place];
  free(place);
  if (share > 0) store_.write_shares().add(page.file_id, page.device, -std::int64_t{share});
  return page;
}

double_write::PageWrite Staging::page_write(Place place) const {
  const FrameSnapshot& page = page_in(place);
  return {page.file->copies(),
          page.block,
          place,
          offset_of(place),
          store_.stored_version_of(*page.frame),
          {versions_.items(), place, store_.page_bytes()},
          staged_[place].bulk == Bulk::all};
}

// The LSNs stay in the frame, where they count only if the page has come back to life meanwhile.
bool Staging::skip_if_dead(Place place) {
  if (!staged_[place].is_dead) return false;
  Frame& frame = *empty(place).frame;
  frame.io_error = IoError();
  store_.end_write(frame, /*succeeded=*/true);
  io_.wake_those_who_wait_for_writes();
  return true;
}

// A repair compares the very bytes that go to the file, so a page is stamped before it is summed.
void Staging::write(std::span<Place> all, Batch::Then then) {
  const auto skipped =
      std::ranges::remove_if(all, [&](Place place) { return skip_if_dead(place); });
  std::span<const Place> places = all.first(all.size() - skipped.size());
  const std::size_t count = places.size();
  // Direct writes would wait for the device one after another, and so would two folders' copies.
  for (const Place place : places.first(then == Batch::Then::wait ? count : 0))
    staged_[place].is_awaited = count == 1 || !page_in(place).file->target().file.direct;
  while (!places.empty()) {
    double_write::Pipeline* const pipeline = page_in(places[0]).file->pipeline();
    const auto some = take_while(places, places.size(), [&](Place /*previous*/, Place next) {
      return page_in(next).file->pipeline() == pipeline;
    });
    if (pipeline == nullptr) {
      start_writes(some);
      continue;
    }
    for (auto rest = some; !rest.empty();) is_bulk(take_run(rest, rest.size()));
    std::array<double_write::PageWrite, max_request_pages> writes;
    std::ranges::transform(some, writes.begin(), [&](Place place) {
      const double_write::PageWrite write = page_write(place);
      const IoTarget& target = write.file->target;
      target.checksum.stamp(bytes_of(place), target.first_block + write.block);
      write.staged.set(bytes_of(place));
      return write;
    });
    pipeline->write(std::span(writes).first(some.size()),
                    some.size() == count ? then : Batch::Then::carry_on);
  }
}

std::optional<IoWaitRef> Staging::start_copied(std::span<const double_write::PageWrite> writes,
                                               IoError refusal) {
  std::optional<IoWaitRef> request;
  while (!writes.empty()) {
    std::array<Place, max_request_pages> room;
    const auto some = writes.first(std::min<std::size_t>(writes.size(), store_.batch_pages()));
    writes = writes.subspan(some.size());
    const auto places = std::span(room).first(some.size());
    std::ranges::transform(some, places.begin(), &double_write::PageWrite::place);
    refusal ? refuse(places, refusal) : void(request = start_writes(places));
  }
  return request;
}

std::optional<IoWaitRef> Staging::start_writes(std::span<const Place> places) {
  const BlockNumber block_limit = os::file_size_limit() / store_.page_bytes();
  Batch batch(io_);
  std::optional<IoWaitRef> request;
  while (!places.empty()) {
    auto of_file = take_while(places, places.size(), [&](Place a, Place b) {
      return page_in(a).file == page_in(b).file && page_in(a).block < page_in(b).block;
    });
    // One look at the file's size, for its last page, serves all of them.
    const FrameSnapshot last = page_in(of_file.back());
    const IoError forbidden = last.file->before_write(last.block + 1);
    const std::size_t most = last.file->target().file.writes_atomically ? 1 : of_file.size();
    while (!of_file.empty()) {
      auto ahead = of_file;
      auto run = take_run(ahead, most);
      const bool as_bulk = is_bulk(run);
      if (as_bulk) run = run.first(batch.make_way(last.file->target(), run.size()));
      of_file = of_file.subspan(run.size());
      const IoError io_error =
          page_in(run.back()).block >= block_limit ? IoError(EFBIG) : forbidden;
      io_error ? refuse(run, io_error) : void(request = start_write(batch, run, as_bulk));
    }
  }
  return request;
}

std::span<const Staging::Place> Staging::take_run(std::span<const Place>& rest,
                                                  std::size_t most) const {
  return take_while(rest, most, [&](Place a, Place b) {
    return page_in(a).file == page_in(b).file && page_in(a).block + 1 == page_in(b).block;
  });
}

// It marks the pages of a long run, so that they stay bulk work if the run is cut.
bool Staging::is_bulk(std::span<const Place> run) {
  constexpr std::uint64_t long_run_bytes = std::uint64_t{64} << 10;
  const bool is_long = run.size() * store_.page_bytes() >= long_run_bytes;
  if (staged_[run[0]].bulk < (is_long ? Bulk::long_runs : Bulk::all)) return false;
  for (const Place place : run) staged_[place].bulk = Bulk::all;
  return true;
}

std::optional<IoWaitRef> Staging::start_write(Batch& batch, std::span<const Place> run,
                                              bool as_bulk) {
  const FrameSnapshot& first = page_in(run[0]);  // A frame that is `writing` keeps its file open.
  if (!batch.begin(IoOperation::write, first.file->target(), first.block * store_.page_bytes(),
                   *this)) {
    refuse(run, Errc::closed);
    return std::nullopt;
  }
  const IoWaitRef request = batch.wait_ref();
  const bool is_awaited = staged_[run[0]].is_awaited;
  if (first.file->pipeline() != nullptr) batch.mark_stamped();
  for (const Place place : run) {
    batch.add_page(offset_of(place));
    Frame& frame = *page_in(place).frame;
    frame.wait_ref.store(request, std::memory_order_relaxed);
    store_.waiters().wake(frame, frame.word().end_staging());
  }
  as_bulk ? batch.commit_bulk_write() : batch.commit();
  if (is_awaited) batch.submit(Batch::Then::wait);
  return request;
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
    const auto place = static_cast<Place>((offset - offset_of(0)) / store_.page_bytes());
    if (const OpenFile& file = *page_in(place).file; file.pipeline() != nullptr)
      file.copies()->note_write(page_write(place), bytes_of(place), !io_error);
    const FrameSnapshot page = empty(place);
    page.file->after_write();
    if (!io_error) store_.lsns_of(*page.frame).writing.move_to(page.file->unsynced);
    page.frame->io_error.store(io_error, std::memory_order_release);
    store_.end_write(*page.frame, !io_error);
  });
}

}  // namespace pageio::detail
