#include "tape/write_behind.hpp"

#include <algorithm>
#include <new>

#include "base/check.hpp"
#include "io/batch.hpp"

namespace pageio::detail {

void WriteBehind::prepare() {
  waiting_.reserve(set_.combine_blocks());
  in_flight_.reserve(1);
}

void WriteBehind::add(BufferId buffer) {
  waiting_.push_back(buffer);
  // The other half of the share is filled while this one is written.
  if (waiting_.size() >= std::min(set_.buffers().share() / 2, set_.combine_blocks())) submit();
}

void WriteBehind::keep_at_most(std::uint32_t count) {
  if (waiting_.size() > count) submit();
}

void WriteBehind::submit(Batch::Then then) {
  Io& io = set_.io();
  const std::uint32_t depth = set_.options().io_concurrency;
  std::erase_if(in_flight_, [&](IoWaitRef wait_ref) { return io.is_finished(wait_ref); });
  std::size_t limit = std::max(depth, 1U);
  try {
    in_flight_.reserve(in_flight_.size() + waiting_.size());
  } catch (const std::bad_alloc&) {
    limit = std::min(limit, in_flight_.capacity());
  }
  Batch batch(io);
  for (std::span<const BufferId> rest = waiting_; !rest.empty();) {
    if (in_flight_.size() >= limit) {
      batch.submit();
      wait_until_at_most(limit - 1);
    }
    const BlockMap::Run run = map_.run_from(submitted_);
    const std::size_t count = batch.make_way(target_, std::min(run.count, rest.size()));
    PAGEIO_CHECK(batch.begin(IoOperation::write, target_, run.first * target_.page_bytes, *this));
    in_flight_.push_back(batch.wait_ref());
    for (const BufferId buffer : rest.first(count))
      batch.add_page(set_.buffers().offset_of(buffer));
    batch.commit_bulk_write();
    submitted_ += count;
    rest = rest.subspan(count);
  }
  waiting_.clear();
  if (depth == 0) then = Batch::Then::wait;
  batch.submit(then);
  if (then == Batch::Then::wait) wait_until_at_most(0);
  io.poll();  // Buffers that come back soon are still in the CPU's cache.
}

void WriteBehind::abandon() noexcept {
  for (const BufferId buffer : waiting_) set_.buffers().give(buffer);
  waiting_ = std::vector<BufferId>();
}

void WriteBehind::finish() noexcept {
  wait_until_at_most(0);
  in_flight_ = std::vector<IoWaitRef>();
}

void WriteBehind::wait_until_at_most(std::size_t requests) noexcept {
  auto oldest = in_flight_.begin();
  for (; std::cmp_greater(in_flight_.end() - oldest, requests); ++oldest) set_.io().wait(*oldest);
  in_flight_.erase(in_flight_.begin(), oldest);
}

void WriteBehind::finished(const Transfer& transfer) noexcept {
  if (transfer.io_error() && !io_error()) io_error_ = transfer.io_error();
  TapeBuffers& buffers = set_.buffers();
  transfer.for_each_outcome(
      [&](std::uint64_t offset, IoError /*io_error*/) { buffers.give(buffers.at(offset)); });
}

}  // namespace pageio::detail
