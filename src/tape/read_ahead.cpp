#include "tape/read_ahead.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.hpp"
#include "io/batch.hpp"

namespace pageio::detail {

// A merge is about to start the other tapes too. One that is read alone soon earns more.
BufferId ReadAhead::take(TapeIndex index, TapeIndex end) {
  fill(index, end, std::max(set_.first_window(), 8 * index));
  const Block block = blocks_[taken_++];
  if (block.ends_request) --requests_;
  sequential_run_.note_wait(target_.page_bytes, set_.io().wait_timed(block.wait_ref));
  if (sequential_run_.is_past_trial(held() * target_.page_bytes))
    set_.note_kernel_keeps_up(sequential_run_.has_prompt_device());
  return block.buffer;
}

void ReadAhead::fill(TapeIndex index, TapeIndex end, std::uint64_t window) {
  const std::uint64_t size = std::max<std::uint64_t>(
      std::min<std::uint64_t>({window, set_.buffers().share(), set_.depth_blocks()}), 1);
  const std::uint64_t step = std::clamp<std::uint64_t>(size / 2, 1, set_.combine_blocks());
  const std::uint64_t room = size - std::min(size, held());
  const std::uint64_t unread = end - index - held();
  // A quarter of the window at a time makes batches, and whole steps make large requests.
  if (unread == 0 || room < std::min(std::max(step, size / 4), unread)) return;
  start_reads(index + held(), unread <= room ? unread : room / step * step, step);
  if (requests_ > 1) target_.device->note_bulk(Device::units_of(held() * target_.page_bytes));
}

void ReadAhead::start_reads(TapeIndex first, std::uint64_t count, std::uint64_t step) {
  Io& io = set_.io();
  TapeBuffers& buffers = set_.buffers();
  const std::uint32_t depth = std::max(set_.options().io_concurrency, 1U);
  if (requests_ + std::max(depth / 4, 1U) > depth) return;
  blocks_.erase(blocks_.begin(),
                blocks_.begin() + static_cast<std::ptrdiff_t>(std::exchange(taken_, 0)));
  blocks_.reserve(blocks_.size() + count);

  Batch batch(io);
  std::array<BufferId, max_request_pages> taken;
  for (const TapeIndex end = first + count; first < end && requests_ < depth; ++requests_) {
    const BlockMap::Run run = map_.run_from(first);
    const auto request = std::span(taken).first(std::min({run.count, step, end - first}));
    for (BufferId& buffer : request) buffer = buffers.take(io, &batch);
    PAGEIO_CHECK(batch.begin(IoOperation::read, target_, run.first * target_.page_bytes, *this));
    for (const BufferId buffer : request) {
      batch.add_page(buffers.offset_of(buffer));
      blocks_.push_back({buffer, batch.wait_ref(), buffer == request.back()});
    }
    set_.may_try_kernel(target_) ? batch.commit(sequential_run_) : batch.commit();
    first += request.size();
  }
  batch.submit(blocks_.size() == 1 ? Batch::Then::wait : Batch::Then::carry_on);
}

void ReadAhead::keep_at_most(std::uint32_t count) noexcept {
  // Whole requests, so that `requests_` stays right.
  while (held() > count || (held() > 0 && !blocks_.back().ends_request)) {
    const Block block = blocks_.back();
    blocks_.pop_back();
    if (block.ends_request) --requests_;
    set_.io().wait(block.wait_ref);
    set_.buffers().give(block.buffer);
  }
  if (count > 0) return;
  blocks_ = std::vector<Block>();
  taken_ = 0;
}

void ReadAhead::finished(const Transfer& transfer) noexcept {
  TapeBuffers& buffers = set_.buffers();
  transfer.for_each_outcome([&](std::uint64_t offset, IoError io_error) {
    buffers.io_error_of(buffers.at(offset)) = io_error;
  });
}

}  // namespace pageio::detail
