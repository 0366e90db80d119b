#include "pool/page_loader.hpp"

#include <algorithm>
#include <iomanip>
#include <utility>

#include "base/errors.hpp"
#include "buffer/latch.hpp"
#include "checksum/checksum.hpp"

namespace pageio::detail {
namespace {

using namespace state;

constexpr const char* read_page = "read";

std::string hex(std::uint32_t value, const Checksum& checksum) {
  return text(std::hex, std::setfill('0'), std::setw(2 * static_cast<int>(checksum.field_bytes())),
              value);
}

bool is_in_doubt(const OpenFile& file, BlockNumber block) {
  return file.copies() != nullptr &&
         file.copies()->suspicion_of(block) == FileCopies::Suspicion::doubt;
}

// The blocks that are missing between the first and the nth.
std::uint32_t gap_pages_before(std::span<const BlockNumber> blocks, std::size_t n) {
  return static_cast<std::uint32_t>(blocks[n] - blocks[0] - n);
}

}  // namespace

Result<Frame*> PageLoader::pin(OpenFile& file, BlockNumber block, PinStats& pin_stats) {
  for (;;) {
    if (auto open = file.check_open(read_page, block); !open) return open.error();
    Frame* frame = store_.try_pin(file, block, 0, pin_stats.read_ahead ? 0 : failed);
    if (frame == nullptr) {
      auto claimed = pin_absent(file, block, pin_stats);
      if (!claimed) return claimed;
      frame = *claimed;
      if (frame == look_again) continue;
    }
    if (frame->word().has_any(reading)) pin_stats.waited += io_.wait_timed(frame->wait_ref);
    if (auto ended = wait_for_overwrite(file, *frame, read_page); !ended) return ended.error();
    const bool is_valid = frame->word().has_any(valid);
    const Result<void> again = is_valid ? Result<void>() : judge_failure(file, *frame, pin_stats);
    if (!is_valid && again) continue;
    file.counters.add_stall(Counters::read_stalls, pin_stats.waited);
    return is_valid ? Result<Frame*>(frame) : again.error();
  }
}

// A read that somebody else started may have failed long ago, unseen, for a cause that has passed.
// So the first such failure is not ours.
Result<void> PageLoader::judge_failure(const OpenFile& file, Frame& frame, PinStats& pin_stats) {
  const Pin unpin(store_.reference(frame, frame.block));
  if (frame.io_error.load() == IoError::cancelled()) {
    pin_stats.read_ahead = pin_stats.started_read = false;
    return {};
  }
  const bool is_ours = pin_stats.started_read || pin_stats.read_ahead;
  if (!is_ours && !std::exchange(pin_stats.has_tried_again, true)) return {};
  return read_error(file, frame);
}

// The caller has a pin, which a failure releases. The frame has no read under way, so it is neither
// valid nor failed only while a page that was absent is being overwritten.
Result<void> PageLoader::wait_for_overwrite(const OpenFile& file, Frame& frame,
                                            const char* operation) {
  if (frame.word().has_any(valid | failed)) return {};
  if (!is_held_by_this_thread(frame, valid | failed)) {
    wait_until_clear(frame, exclusive, valid | failed);
    return {};
  }
  const BlockNumber block = frame.block;
  release(frame, store_, Hold::pin);
  return file.error(Errc::page_held, operation, block,
                    "this thread is overwriting the page: release or unlatch that guard first");
}

Result<PageLoader::Overwritten> PageLoader::latch_to_overwrite(OpenFile& file, BlockNumber block) {
  constexpr const char* operation = "overwrite";
  for (;;) {
    if (auto open = file.check_open(operation, block); !open) return open.error();
    if (Frame* frame = store_.try_pin(file, block, 0, failed)) {
      if (frame->word().has_any(reading)) io_.wait(frame->wait_ref);
      if (auto ended = wait_for_overwrite(file, *frame, operation); !ended) return ended.error();
      if (frame->word().has_any(valid)) {
        store_.waiters().latch(*frame, Hold::exclusive);
        return Overwritten{frame, PageChange::Undo::from_copy};
      }
      release(*frame, store_, Hold::pin);
    }
    if (auto possible = check_can_claim(file, block, operation); !possible) return possible.error();
    const bool is_new = block >= file.zeros_from;
    write_back_.start_due_writes(file, Staging::Bulk::long_runs);
    Frame* frame = nullptr;
    const Claim claim =
        allocator_.claim(file, {&block, 1}, is_new ? FillMode::zeros : FillMode::overwrite, {},
                         {&frame, 1}, Search::to_the_last_frame);
    if (frame != nullptr) {
      own_latch(*frame);
      return Overwritten{frame, is_new ? PageChange::Undo::to_zeros : PageChange::Undo::from_file};
    }
    if (auto made = make_room(file, block, claim); !made) return made.error();
  }
}

Result<void> PageLoader::check_can_claim(const OpenFile& file, BlockNumber block,
                                         const char* operation) const {
  if (const BlockNumber count = file.block_count; block >= count) {
    const bool partial = block == count && file.size_bytes() % store_.page_bytes() != 0;
    return file.error(Errc::out_of_range, operation, block,
                      text(partial ? "the page is incomplete: the file ends within it, after "
                                   : "past the end of the file, which has ",
                           count, " whole pages"));
  }
  if (has_any(FrameStore::peek(file, block), too_many_pins)) {
    return file.error(Errc::pool_exhausted, operation, block, "the page has too many pins");
  }
  return {};
}

Result<Frame*> PageLoader::pin_absent(OpenFile& file, BlockNumber block, PinStats& pin_stats) {
  if (auto possible = check_can_claim(file, block, read_page); !possible) return possible.error();
  store_.prefetch_for_claim(file, block);
  write_back_.start_due_writes(file);
  Batch batch(io_, Batch::Need::demand);
  Frame* frame = nullptr;
  const Claim claim = begin_load(batch, file, block, frame, Search::to_the_last_frame);
  if (frame == nullptr) {
    const Result<void> made = make_room(file, block, claim);
    return made ? Result<Frame*>(look_again) : made.error();
  }
  if (batch.is_open()) {
    pin_stats.started_read = true;
    pin_stats.waited += batch.commit_and_wait();
  }
  return frame;
}

// The frame comes pinned. A page that has never been written needs no request.
Claim PageLoader::begin_load(Batch& batch, OpenFile& file, BlockNumber block, Frame*& frame,
                             Search search) {
  const std::span blocks(&block, 1);
  if (block < file.zeros_from) {
    const Claim claim = begin_read(batch, file, blocks, FillMode::read_now, {&frame, 1}, search);
    if (batch.is_open()) batch.mark_demand();
    return claim;
  }
  const Claim claim = allocator_.claim(file, blocks, FillMode::zeros, {}, {&frame, 1}, search);
  if (frame == nullptr) return claim;
  std::ranges::fill(store_.bytes_of(*frame), std::byte{0});
  disown_latch(*frame);
  store_.waiters().unlatch(*frame, Hold::exclusive);
  return claim;
}

Claim PageLoader::start_read(OpenFile& file, BlockNumber block, Search search,
                             PinStats& pin_stats) {
  write_back_.start_due_writes_on_a_helper();
  Batch batch(io_, search == Search::usual ? Batch::Need::optional : Batch::Need::urgent);
  Frame* frame = nullptr;
  const Claim claim = begin_load(batch, file, block, frame, search);
  if (frame == nullptr) return claim;
  pin_stats.started_read |= batch.is_open();
  if (batch.is_open()) batch.commit();
  store_.reserve(file, block, Reservation::of_operation);
  release(*frame, store_, Hold::pin);
  return claim;
}

Result<void> PageLoader::make_room(OpenFile& file, BlockNumber block, const Claim& claim) {
  switch (claim.status) {
    case AllocStatus::ok:
    case AllocStatus::stale_read: break;
    case AllocStatus::dirty:  // If the write fails, the next claim passes over that page.
      if (write_back_.clean(claim, file) == WriteBack::Cleaning::started) allocator_.move_on();
      break;
    case AllocStatus::unwritable:
      if (write_back_.clean(claim, file) != WriteBack::Cleaning::awaited) break;
      if (auto written = write_back_.outcome_of_last_write(claim.victim); !written)
        return written.error();
      break;
    case AllocStatus::busy:
      // With no read to wait for, another thread is between two steps that do not block.
      claim.victim.frame != nullptr ? io_.wait(claim.victim.frame->wait_ref) : os::yield();
      break;
    case AllocStatus::draining: wait_until_clear(*claim.victim.frame, draining); break;
    case AllocStatus::no_slot: io_.wait_for_free_slot(); break;
    case AllocStatus::closing: file.wait_while_closing(); break;
    case AllocStatus::exhausted: return file.error(Errc::pool_exhausted, read_page, block);
  }
  return {};
}

Claim PageLoader::begin_read_ahead(Batch& batch, OpenFile& file,
                                   std::span<const BlockNumber> blocks, std::span<Frame*> frames) {
  if (!batch.may_block()) {
    write_back_.start_due_writes_on_a_helper();
  } else if (store_.writes_due()) {
    batch.submit();
    write_back_.start_due_writes(file);
  }

  for (;;) {
    const Claim claim = begin_read(batch, file, blocks, FillMode::read_ahead, frames);
    const bool needs_us = claim.status == AllocStatus::dirty ||
                          (claim.stale_read && !io_.traits().completes_without_wait);
    if (claim.count > 0 || !needs_us || !batch.may_block()) return claim;
    batch.submit();
    claim.stale_read ? io_.wait(*claim.stale_read) : void(make_room(file, blocks[0], claim));
  }
}

Claim PageLoader::begin_read(Batch& batch, OpenFile& file, std::span<const BlockNumber> blocks,
                             FillMode mode, std::span<Frame*> frames, Search search) {
  if (!batch.begin(IoOperation::read, file.target(), blocks[0] * store_.page_bytes(), *this,
                   gap_pages_before(blocks, blocks.size() - 1))) {
    return {.status = AllocStatus::no_slot};
  }
  while (gap_pages_before(blocks, blocks.size() - 1) > batch.gap_pages()) {
    blocks = blocks.first(blocks.size() - 1);
  }
  const Claim claim = allocator_.claim(file, blocks, mode, batch.wait_ref(), frames, search);
  for (std::uint32_t i = 0; i < claim.count; ++i) {
    for (BlockNumber gap = i == 0 ? blocks[0] : blocks[i - 1] + 1; gap < blocks[i]; ++gap) {
      batch.add_gap();
    }
    batch.add_page(store_.offset_of(*frames[i]));
  }
  if (claim.count == 0) batch.cancel();
  return claim;
}

void PageLoader::finished(const Transfer& transfer) noexcept {
  transfer.for_each_outcome([&](std::uint64_t offset, IoError io_error) {
    Frame& frame = store_.frame_at(offset);
    // A page whose write was lost has a good checksum. An engine would log changes on top of it.
    const OpenFile& file = *frame.file;
    if (file.sync_failed) io_error = Errc::sync_failed;
    if (!io_error && is_in_doubt(file, frame.block)) io_error = Errc::corrupt_page;
    frame.io_error.store(io_error, std::memory_order_relaxed);
    frame.word().end_read(!io_error);
  });
}

Error PageLoader::read_error(const OpenFile& file, const Frame& frame) const {
  const std::error_code code = frame.io_error.load().code();
  const BlockNumber block = frame.block;
  if (code != Errc::corrupt_page) return file.error(code, read_page, block);
  if (is_in_doubt(file, block)) {
    return file.error(code, read_page, block,
                      "a crash may have torn the page, and its copy may be stale: overwrite it, "
                      "or accept it as it is with BufferPool::forget_copies");
  }

  const IoTarget& target = file.target();
  const std::span<const std::byte> page = store_.bytes_of(frame);
  if (is_new_postgres_page(target.checksum, page))
    return file.error(code, read_page, block, not_a_postgres_page);
  const BlockNumber number = target.first_block + block;
  return file.error(
      code, read_page, block,
      text("checksum is ", hex(computed_checksum(target.checksum, page, number), target.checksum),
           ", expected ", hex(stored_checksum(target.checksum, page), target.checksum),
           number == block ? "" : text(" (page ", number, " of its table)")));
}

}  // namespace pageio::detail
