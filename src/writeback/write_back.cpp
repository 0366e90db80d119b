#include "writeback/write_back.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "base/scope_exit.hpp"
#include "buffer/latch.hpp"
#include "checksum/checksum.hpp"
#include "file/open_file.hpp"
#include "os/spin.hpp"

namespace pageio::detail {

using namespace state;

namespace {

bool needs_write(const FrameSnapshot& page, FrameState word) {
  return page.is_in(word) && (word & (dirty | writing)) == dirty;
}

const char* explanation(const OpenFile& file, IoError io_error) {
  if (file.copies() != nullptr && file.copies()->refusal == io_error) {
    return "the disk was too full to finish this file's repair: make room, discard the file, and "
           "open it again";
  }
  return io_error == IoError(Errc::invalid_argument) ? not_a_postgres_page : "";
}

}  // namespace

WriteBack::WriteBack(FrameStore& store, Io& io, const PoolOptions& options)
    : store_(store),
      io_(io),
      log_(store.log(), options.flush_log),
      has_background_writer_(options.background_writer) {}

void WriteBack::start_due_writes(const OpenFile& for_file, Staging::Bulk bulk) {
  // A method that does not announce its writes would leave their frames in use for ever.
  if (store_.write_shares().any_in_use()) io_.poll();
  if (!store_.writes_due() || (has_background_writer_ && start_due_writes_on_a_helper())) return;
  WriteBatch batch = new_batch(bulk);
  // Bounded, because other threads can keep setting victims aside.
  for (std::size_t count = 0; count < PageMemory::usual_batches && store_.writes_due(); ++count) {
    write_victims(batch, for_file.id, nullptr);
  }
  for_file.counters.add_stall(Counters::write_stalls, batch.waited());
}

bool WriteBack::start_due_writes_on_a_helper() {
  if (!store_.writes_due() || is_writing_behind_ || is_writing_behind_.exchange(true)) return true;
  if (io_.helpers().add(Helpers::Work::eviction, [this] { write_behind(); })) return true;
  is_writing_behind_ = false;
  return false;
}

void WriteBack::write_behind() {
  const ScopeExit end([this] { is_writing_behind_ = false; });
  while (!is_ending_) {
    if (store_.writes_due()) {
      WriteBatch batch =
          new_batch(has_background_writer_ ? Staging::Bulk::long_runs : Staging::Bulk::none);
      write_victims(batch, /*for_file=*/0, nullptr);
      continue;
    }
    const auto write =
        io_.traits().completes_without_wait ? std::nullopt : io_.oldest_write_that_needs_a_thread();
    if (!write) return;
    io_.wait(*write);
  }
}

void WriteBack::stop_helpers() {
  is_ending_ = true;
  io_.helpers().finish(Helpers::Work::eviction);
}

WriteBack::Cleaning WriteBack::clean(const Claim& claim, const OpenFile& for_file) {
  const FrameSnapshot& victim = claim.victim;
  const auto is_being_written = [&] { return victim.frame->word().has_any(writing); };
  WriteBatch batch = new_batch();
  const bool was_under_way = is_being_written();
  const bool is_under_way = was_under_way || write_victims(batch, for_file.id, &claim);
  if (is_under_way) start_due_writes(for_file);

  const auto has_room = [&] {
    return store_.write_shares().has_room_for_a_batch(victim.file_id, victim.device);
  };
  const bool moves_on = !was_under_way && !claim.is_last_resort && is_being_written() &&
                        io_.traits().completes_without_wait && has_room();
  const bool waits =
      !moves_on && (waits_for(victim, for_file.id) || claim.status == AllocStatus::unwritable);
  const auto can_go_on = [&] { return !is_being_written() && (is_under_way || has_room()); };
  std::chrono::nanoseconds waited = batch.waited();
  if (waits ? is_being_written() : claim.is_last_resort && !can_go_on()) {
    const os::Clock::time_point start = os::Clock::now();
    std::optional<Io::Urgency> urgency;
    if (victim.frame->word().has_any(staged)) urgency.emplace(io_);
    if (waits) {
      wait_until_clear(*victim.frame, staged);
      urgency.reset();
      wait_for_write(victim);
    } else {
      io_.wait_for_any_write(can_go_on);
    }
    waited += os::Clock::now() - start;
  }
  for_file.counters.add_stall(Counters::write_stalls, waited);
  if (moves_on) return Cleaning::started;
  return waits && is_under_way ? Cleaning::awaited : Cleaning::neither;
}

// Only tries latches. It leaves out a page for which there is no room, unless `may_wait(page)`.
// True if it started the write of `needed`.
template <class MayWait>
bool WriteBack::try_to_write(WriteBatch& batch, std::span<FrameSnapshot> pages, const Frame* needed,
                             MayWait may_wait) {
  sort_by_place(pages);
  bool started = false;
  for (const FrameSnapshot& page : pages) {
    if (!batch.try_prepare(page)) {
      if (!may_wait(page)) continue;
      batch.prepare(page);
    }
    const FrameState word = page.frame->word().load();
    if ((word & (mapped | dirty | writing | exclusive)) == (mapped | dirty) &&
        batch.try_add(page, word)) {
      started |= page.frame == needed;
    }
  }
  batch.submit();
  return started;
}

// Pages that need no flush of the log go first, and alone. They may free enough frames, and
// meanwhile the engine's next commit may cover the others. True if it started the write of
// `needed`.
bool WriteBack::write_victims(WriteBatch& batch, std::uint64_t for_file, const Claim* claim) {
  std::array<FrameSnapshot, max_request_pages + 1> room;
  const auto victims = std::span(room).first(store_.batch_pages());
  const Frame* frame = claim != nullptr ? claim->victim.frame : nullptr;
  Lsn up_to = store_.log().durable();
  const bool wants_covered = frame != nullptr && store_.lsns_of(*frame).newest <= up_to;
  std::size_t count = store_.victims_to_write(victims, frame, up_to);
  if (count == 0 && !wants_covered && std::exchange(up_to, no_lsn) != no_lsn) {
    count = store_.victims_to_write(victims, frame, up_to);
  }
  if ((wants_covered || (frame != nullptr && up_to == no_lsn)) &&
      std::ranges::count(victims.first(count), frame, &FrameSnapshot::frame) == 0) {
    room[count++] = claim->victim;
  }
  return try_to_write(batch, std::span(room).first(count), frame, [&](const FrameSnapshot& page) {
    return waits_for(page, for_file) ||
           (page.frame == frame && claim->status == AllocStatus::unwritable);
  });
}

void WriteBack::start_writes(std::span<FrameSnapshot> pages) {
  WriteBatch batch = new_batch();
  try_to_write(batch, pages, nullptr, [](const FrameSnapshot& /*page*/) { return true; });
}

Result<void> WriteBack::write_all(std::span<FrameSnapshot> pages, const std::stop_token& stop) {
  sort_by_place(pages);
  // A write that began before this call may have failed for a cause that has been mended since,
  // such as a full disk. So it is awaited first, and repeated below if it did fail.
  for (const FrameSnapshot& page : pages) wait_for_write(page);
  std::vector<std::byte> spare_page(pages.empty() ? 0 : store_.page_bytes());
  WriteBatch batch = new_batch(Staging::Bulk::all);
  const bool is_stopped = !std::ranges::all_of(
      pages, [&](const FrameSnapshot& page) { return start_write(page, batch, spare_page, stop); });
  // Handing a few pages to other threads would take longer than writing them.
  constexpr std::size_t few_pages = 16;
  batch.submit(is_stopped || pages.size() > few_pages ? Batch::Then::carry_on : Batch::Then::wait);
  if (is_stopped) return Error(errno_code(ECANCELED));

  // Any write that ends from here on is ours or a later one.
  for (const FrameSnapshot& page : pages) wait_for_write(page);
  for (const FrameSnapshot& page : pages) {
    if (auto outcome = outcome_of_last_write(page); !outcome) return outcome;
  }
  return {};
}

void WriteBack::write_unattended(std::span<FrameSnapshot> pages) {
  sort_by_place(pages);
  for (const FrameSnapshot& page : pages) wait_for_write(page);
  WriteBatch batch = new_batch(Staging::Bulk::all, /*may_ask_log=*/false);
  for (const FrameSnapshot& page : pages) {
    batch.prepare(page);
    // Readers who come and go change the word, and that is no reason to lose the page.
    for (FrameState word = page.frame->word().load();
         needs_write(page, word) && !has_any(word, exclusive) && !batch.try_add(page, word);) {
      word = page.frame->word().load();
    }
  }
  batch.submit();
  for (const FrameSnapshot& page : pages) wait_for_write(page);
}

// Returns when the page is gone or clean, or a write of it has begun since `write_all` awaited the
// earlier ones. Such a write has every change that was made before that call. False after a stop.
bool WriteBack::start_write(const FrameSnapshot& page, WriteBatch& batch,
                            std::span<std::byte> spare_page, const std::stop_token& stop) {
  Frame& frame = *page.frame;
  if (!needs_write(page, frame.word().load())) return true;
  batch.prepare(page);
  // Most writers are gone in a moment, and then the batch need not end here.
  const auto is_done = [&] {
    const FrameState word = frame.word().load();
    return !needs_write(page, word) || (!has_any(word, exclusive) && batch.try_add(page, word));
  };
  if (os::spin_until(is_done)) return true;

  // We become a sharer while the writer still has the latch, which puts us before all later ones.
  // Else a busy page could keep the checkpoint from ending. Our staging memory goes back first,
  // because the writer may need it to get a frame. Giving it back and getting more can both wait
  // for the log, and the page's users must not. So the page is copied aside in between.
  batch.submit();
  FrameState word = frame.word().load();
  do {
    if (!needs_write(page, word)) return true;
  } while (!frame.word().try_share_for_write(word));
  if (has_any(wait_until_clear(frame, exclusive, 0, {}, stop), exclusive)) {
    store_.waiters().unlatch(frame, Hold::shared);
    return false;
  }
  if (const std::optional<PageCopy> copy = copy_for_writing(store_, page, spare_page)) {
    batch.add(page, spare_page, *copy);
  }
  return true;
}

void WriteBack::wait_for_io(Frame& frame, FrameState kinds) {
  if (has_any(wait_until_clear(frame, staged), kinds)) io_.wait(frame.wait_ref);
}

// If the page is still in its frame and has one.
void WriteBack::wait_for_write(const FrameSnapshot& page) {
  if (page.is_in(page.frame->word().load())) wait_for_io(*page.frame, writing);
}

Result<void> WriteBack::outcome_of_last_write(const FrameSnapshot& page) {
  if (!page.frame->io_error.load()) return {};
  Result<void> outcome;
  store_.while_present(page, [&] {
    const IoError io_error = page.frame->io_error;
    if (io_error && page.frame->word().has_any(valid)) {
      outcome =
          page.file->error(io_error.code(), "write", page.block, explanation(*page.file, io_error));
    }
  });
  if (!outcome && outcome.error().code() == Errc::log_failed) return log_.last_failure();
  return outcome;
}

}  // namespace pageio::detail
