#include "io/transfer.hpp"

#include <utility>

#include "base/check.hpp"

namespace pageio::detail {
namespace {

bool is_passing(int error) { return error == EINTR || error == EAGAIN || error == ECANCELED; }

PageSet first_pages(std::uint64_t count) { return ~(PageSet().set() << count); }

}  // namespace

void Transfer::start(IoOperation operation, const IoTarget& target, std::uint64_t offset) {
  target_ = &target;
  operation_ = operation;
  stamped_ = offloaded_ = sequential_ = data_only_ = is_demand_ = missed_cache_ = page_by_page_ =
      false;
  page_bytes_ = target.page_bytes;
  page_count_ = segment_count_ = attempts_ = fruitless_attempts_ = 0;
  io_error_ = {};
  offset_ = offset;
  done_bytes_ = 0;
  wanted_ = damaged_ = unreadable_ = {};
}

void Transfer::add_page(std::uint64_t memory_offset) {
  add_gap(memory_offset);
  wanted_[page_count_ - 1] = true;
}

void Transfer::add_gap(std::uint64_t memory_offset) {
  PAGEIO_CHECK(page_count_ < max_request_pages);
  ++page_count_;
  if (segment_count_ > 0) {
    IoSegment& last = segments_[segment_count_ - 1];
    if (last.offset + last.bytes == memory_offset) {
      last.bytes += page_bytes_;
      return;
    }
  }
  segments_[segment_count_++] = {.offset = memory_offset, .bytes = page_bytes_};
}

PageChecks Transfer::checks(PageSet pages) const {
  if (target_->checksum.algorithm() == Checksum::Algorithm::none) return {};
  return {.checksum = target_->checksum,
          .first_block = target_->first_block + (offset_ / page_bytes_),
          .page_bytes = page_bytes_,
          .pages = pages};
}

void Transfer::stamp(std::span<std::byte> memory) {
  if (!std::exchange(stamped_, true)) stamp_pages(checks(wanted_), segments(), memory);
}

IoRequest Transfer::next_request(RequestId id) {
  ++attempts_;
  IoRequest request{.id = id,
                    .operation = operation_,
                    .file = target_->file,
                    .offset = offset_ + done_bytes_,
                    .sequential = sequential_,
                    .data_only = data_only_,
                    .is_demand = is_demand_};
  if (done_bytes_ == 0 && !page_by_page_) {
    request.bytes = total_bytes();
    request.segments = segments();
    if (!stamped_) request.checks = checks(wanted_);
    return request;
  }
  // Short transfers are rare, so the rest goes a segment at a time and needs no second list.
  std::uint64_t skip = done_bytes_;
  const IoSegment* segment = segments_.data();
  for (; skip >= segment->bytes; ++segment) skip -= segment->bytes;
  rest_ = {.offset = segment->offset + skip, .bytes = segment->bytes - skip};
  if (page_by_page_) rest_.bytes = page_bytes_ - (done_bytes_ % page_bytes_);
  request.bytes = rest_.bytes;
  request.segments = std::span(&rest_, 1);
  return request;
}

bool Transfer::apply_error(int error) {
  if (is_passing(error) && ++fruitless_attempts_ < max_fruitless_attempts) return false;
  if (error == EIO && operation_ == IoOperation::read && page_count_ > 1) {
    // One bad sector, perhaps in a gap, should not take its neighbours with it.
    if (!std::exchange(page_by_page_, true)) return false;
    unreadable_[done_bytes_ / page_bytes_] = true;
    done_bytes_ += page_bytes_ - (done_bytes_ % page_bytes_);
    return done_bytes_ == total_bytes();
  }
  // ECHILD is the worker method's word for having no worker.
  io_error_ = error == ECHILD ? Errc::worker_failed : IoError(error);
  return true;
}

bool Transfer::apply_completion(const IoCompletion& completion) {
  missed_cache_ = completion.missed_cache;
  if (completion.error != 0) return apply_error(completion.error);
  const std::uint64_t progress = completion.bytes - (completion.bytes % target_->alignment_bytes);
  done_bytes_ += progress;
  PAGEIO_CHECK(done_bytes_ <= total_bytes());
  if (done_bytes_ == total_bytes()) return true;

  const bool is_read = operation_ == IoOperation::read;
  const bool at_end_of_file = is_read && completion.bytes == 0;
  fruitless_attempts_ = progress > 0 ? 0 : fruitless_attempts_ + 1;
  if (!at_end_of_file && fruitless_attempts_ < max_fruitless_attempts) return false;
  io_error_ = is_read ? Errc::file_shrank : IoError(EIO);
  return true;
}

bool Transfer::advance(const IoCompletion& completion, std::span<const std::byte> memory) {
  const bool in_one_piece = done_bytes_ == 0 && completion.bytes == total_bytes();
  if (!apply_completion(completion)) return false;
  offloaded_ = in_one_piece && completion.offloaded;
  if (operation_ != IoOperation::read) return true;

  // If no page failed alone, the device's error must still reach somebody.
  if (page_by_page_ && unreadable_.none() && !io_error_) unreadable_[0] = true;

  // The method's marks count from the start of its request, so they hold only for a whole one.
  const PageSet checked = in_one_piece ? completion.checked : PageSet();
  const PageSet arrived = wanted_ & first_pages(done_bytes_ / page_bytes_);
  damaged_ =
      (completion.damaged & checked) | find_damaged(checks(arrived & ~checked), segments(), memory);
  return true;
}

}  // namespace pageio::detail
