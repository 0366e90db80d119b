#include "pool/page_loader.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "buffer/latch.hpp"
#include "checksum/checksum.hpp"

namespace pageio::detail {
namespace {

using namespace state;
using Clock = std::chrono::steady_clock;
using Need = FrameStore::Need;

constexpr const char* read_page = "read";

std::string hex(std::uint32_t value, const Checksum& checksum) {
  return text(std::hex, std::setfill('0'), std::setw(2 * static_cast<int>(checksum.field_bytes())),
              value);
}

// The blocks that are missing between the first and the nth.
std::uint32_t gap_pages_before(std::span<const BlockNumber> blocks, std::size_t n) {
  return static_cast<std::uint32_t>(blocks[n] - blocks[0] - n);
}

}  // namespace

Result<Frame*> Reader::pin(OpenFile& file, BlockNumber block, PinEffort& effort) {
  // A read that somebody else started may have failed long ago, unseen, for a cause that has
  // passed. So the first such failure is not ours, and the page is read again.
  for (bool may_try_again = !effort.read_ahead;;) {
    if (auto open = file.check_open(read_page, block); !open) return open.error();
    Frame* frame = store_.try_pin(file, block, 0, effort.read_ahead ? 0 : failed);
    if (frame == nullptr) {
      auto claimed = pin_absent(file, block, effort);
      if (!claimed) return claimed;
      frame = *claimed;
      if (frame == nullptr) continue;
    }
    if (has_any(frame->word, reading)) effort.waited += io_.await(frame->ticket);
    const bool is_valid = has_any(frame->word, valid);
    const Pin unpin = is_valid ? Pin() : Pin(store_.reference(*frame, block));
    if (!is_valid && !effort.started_read && std::exchange(may_try_again, false)) continue;
    file.counters.add_stall(CacheCounters::read_stalls, effort.waited);
    if (is_valid) return frame;
    return read_error(file, *frame);
  }
}

Result<Frame*> Reader::pin_to_overwrite(OpenFile& file, BlockNumber block) {
  constexpr const char* operation = "overwrite";
  for (;;) {
    if (auto open = file.check_open(operation, block); !open) return open.error();
    if (Frame* frame = store_.try_pin(file, block, 0, failed)) {
      if (has_any(frame->word, reading)) io_.wait(frame->ticket);
      if (has_any(frame->word, valid)) {
        latch_exclusive(*frame);
        return frame;
      }
      release(*frame, store_, Hold::pin);
    }
    if (auto possible = check_can_pin(file, block, operation); !possible) return possible.error();
    Result<Frame*> claimed = claim_blank(file, block, Need::anything);
    if (claimed && *claimed == nullptr) continue;
    if (claimed) own_latch(**claimed);
    return claimed;
  }
}

Result<void> Reader::check_can_pin(const OpenFile& file, BlockNumber block,
                                   const char* operation) const {
  if (const BlockNumber count = file.block_count; block >= count) {
    const bool partial = block == count && file.size_bytes() % store_.page_bytes() != 0;
    return file.error(Errc::out_of_range, operation, block,
                      text(partial ? "the page is incomplete: the file ends within it, after "
                                   : "past the end of the file, which has ",
                           count, " whole pages"));
  }
  if (has_any(store_.peek(file, block), too_many_pins)) {
    return file.error(Errc::pool_exhausted, operation, block, "the page has too many pins");
  }
  return {};
}

Result<Frame*> Reader::pin_absent(OpenFile& file, BlockNumber block, PinEffort& effort) {
  if (auto possible = check_can_pin(file, block, read_page); !possible) return possible.error();
  if (block >= file.zeros_from) {
    Result<Frame*> claimed = claim_blank(file, block, Need::zeros);
    if (claimed && *claimed != nullptr) {
      std::ranges::fill(store_.bytes_of(**claimed), std::byte{0});
      store_.relinquish(**claimed, exclusive);
    }
    return claimed;
  }

  write_back_.keep_up(file.counters);
  Batch batch(io_);
  if (!batch.begin(IoOperation::read, file.target(), block * store_.page_bytes(), *this)) {
    return file.error(Errc::closed, read_page, block);
  }
  Frame* frame = nullptr;
  const Ticket ticket = batch.ticket();
  const FrameStore::Claim claim =
      store_.claim(file, std::span(&block, 1), Need::now, ticket, std::span(&frame, 1));
  if (frame == nullptr) {
    batch.cancel();
    return make_room(file, block, claim);
  }
  batch.add_page(store_.offset_of(*frame));
  batch.commit();
  const Clock::time_point start = Clock::now();
  batch.submit(Batch::Then::wait);
  io_.wait(ticket);
  effort.started_read = true;
  effort.waited += Clock::now() - start;
  return frame;
}

Result<Frame*> Reader::claim_blank(OpenFile& file, BlockNumber block, Need need) {
  write_back_.keep_up(file.counters);
  Frame* frame = nullptr;
  const FrameStore::Claim claim =
      store_.claim(file, std::span(&block, 1), need, {}, std::span(&frame, 1));
  return frame != nullptr ? frame : make_room(file, block, claim);
}

Result<Frame*> Reader::make_room(OpenFile& file, BlockNumber block,
                                 const FrameStore::Claim& claim) {
  switch (claim.shortage) {
    case Shortage::none: break;
    case Shortage::dirty:  // If the write fails, the next claim passes over that page.
      write_back_.clean(claim.victim, file.counters);
      break;
    case Shortage::unwritable:
      if (!write_back_.clean(claim.victim, file.counters)) break;
      if (auto written = write_back_.outcome_of_last_write(claim.victim); !written)
        return written.error();
      break;
    case Shortage::busy:
      // With no request in flight, another thread is between two steps that do not block.
      if (!io_.finish_oldest()) std::this_thread::yield();
      break;
    case Shortage::exhausted: return file.error(Errc::pool_exhausted, read_page, block);
  }
  return nullptr;
}

Reader::Started Reader::read_ahead(Batch& batch, OpenFile& file,
                                   std::span<const BlockNumber> blocks) {
  // Streams keep to the budget, but one that was abandoned leaves its reads behind.
  while (io_.read_pages_in_flight() > budget_.total()) {
    batch.submit();
    io_.finish_oldest();
  }

  if (store_.writes_due()) {
    batch.submit();
    write_back_.keep_up(file.counters);
  }

  std::array<Frame*, max_request_pages> frames;
  for (;;) {
    if (!batch.begin(IoOperation::read, file.target(), blocks[0] * store_.page_bytes(), *this,
                     gap_pages_before(blocks, blocks.size() - 1))) {
      return {.no_room = true};
    }
    while (gap_pages_before(blocks, blocks.size() - 1) > batch.gap_pages()) {
      blocks = blocks.first(blocks.size() - 1);
    }
    const Ticket ticket = batch.ticket();
    const FrameStore::Claim claim = store_.claim(file, blocks, Need::later, ticket, frames);
    if (claim.count > 0) {
      for (std::uint32_t i = 0; i < claim.count; ++i) {
        for (BlockNumber gap = i == 0 ? blocks[0] : blocks[i - 1] + 1; gap < blocks[i]; ++gap) {
          batch.add_gap();
        }
        batch.add_page(store_.offset_of(*frames[i]));
      }
      batch.commit();
      return {.pages = claim.count, .ticket = ticket};
    }

    batch.cancel();
    if (claim.shortage == Shortage::none) return {};
    if (claim.shortage != Shortage::dirty) return {.no_room = true};
    batch.submit();
    write_back_.clean(claim.victim, file.counters);
  }
}

void Reader::finished(const Transfer& transfer) noexcept {
  transfer.for_each_outcome([&](std::uint64_t offset, Fault fault) {
    Frame& frame = store_.frame_at(offset);
    // A page whose write was lost has a good checksum. An engine would log changes on top of it.
    if (frame.file.load()->sync_failed) fault = Errc::sync_failed;
    frame.fault.store(fault, std::memory_order_relaxed);
    frame.word ^= reading | (fault ? failed : valid);
  });
}

Error Reader::read_error(const OpenFile& file, const Frame& frame) const {
  const std::error_code code = frame.fault.load().code();
  const BlockNumber block = frame.block;
  if (code != Errc::corrupt_page) return file.error(code, read_page, block);

  const IoTarget& target = file.target();
  const std::span<const std::byte> page = store_.bytes_of(frame);
  const BlockNumber number = target.first_block + block;
  return file.error(
      code, read_page, block,
      text("checksum is ", hex(computed_checksum(target.checksum, page, number), target.checksum),
           ", expected ", hex(stored_checksum(target.checksum, page), target.checksum),
           number == block ? "" : text(" (page ", number, " of its table)")));
}

}  // namespace pageio::detail
