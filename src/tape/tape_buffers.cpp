#include "tape/tape_buffers.hpp"

#include <algorithm>
#include <utility>

namespace pageio::detail {

TapeBuffers::TapeBuffers(os::SharedMemory memory, std::size_t block_bytes)
    : memory_(std::move(memory)),
      block_bytes_(block_bytes),
      io_errors_(memory_.mapping.bytes().size() / block_bytes),
      share_(count()) {
  free_.grow_to(count());
}

bool TapeBuffers::join(BufferHolder& holder) {
  const os::Lock lock(holders_mutex_);
  if (in_use_ == count()) return false;
  if (!holder.as_sharer_.is_listed && sharer_count_ == count()) {
    BufferHolder* early = sharers_.front();
    while (early->is_in_use_) early = early->as_sharer_.next;
    remove_sharer(*early);
  }
  add_sharer(holder);
  holder.is_in_use_ = true;
  ++in_use_;
  return true;
}

void TapeBuffers::leave(BufferHolder& holder) {
  const os::Lock lock(holders_mutex_);
  line_.erase(holder);
  remove_sharer(holder);
  if (std::exchange(holder.is_in_use_, false)) --in_use_;
}

void TapeBuffers::line_up(BufferHolder& holder) {
  const os::Lock lock(holders_mutex_);
  line_.push_back(holder);
}

void TapeBuffers::read_early(const BufferHolder& reader, std::uint64_t total, std::uint64_t each) {
  const os::Lock lock(holders_mutex_);
  for (BufferHolder* next = reader.in_line_.next; next != nullptr && !next->is_in_use_ && total > 0;
       next = next->in_line_.next) {
    if (count() / (sharer_count_ + (next->as_sharer_.is_listed ? 0 : 1)) < each) return;
    add_sharer(*next);
    const std::uint64_t blocks = next->read_early(std::min({total, each, std::uint64_t{share_}}));
    total -= std::clamp<std::uint64_t>(blocks, 1, total);
  }
}

void TapeBuffers::add_sharer(BufferHolder& holder) {
  if (holder.as_sharer_.is_listed) return;
  const std::uint32_t share = count() / ++sharer_count_;
  if (share_.exchange(share) > share) {
    for (BufferHolder* other = sharers_.front(); other != nullptr; other = other->as_sharer_.next)
      other->keep_at_most(share - 1);
  }
  sharers_.push_back(holder);
}

void TapeBuffers::remove_sharer(BufferHolder& holder) {
  if (!sharers_.erase(holder)) return;
  holder.keep_at_most(0);
  // With room for one more, or a tape that comes and goes would have all visited each time.
  share_ = std::max<std::uint32_t>(share_, count() / sharer_count_--);
}

BufferId TapeBuffers::take(Io& io, Batch* batch) {
  for (;;) {
    if (const std::optional<BufferId> id = try_take()) return *id;
    if (batch != nullptr) batch->submit();
    // With no request in flight, another thread is about to give one back.
    if (!io.finish_oldest_transfer()) os::yield();
  }
}

std::optional<BufferId> TapeBuffers::try_take() {
  const os::Lock lock(mutex_);
  if (free_.free_count() == 0) return std::nullopt;
  const auto id = static_cast<BufferId>(free_.take());
  if (id == untouched_from_) {
    ++untouched_from_;
    const std::span<std::byte> rest = memory_.mapping.bytes().subspan(offset_of(id));
    if (offset_of(id) % huge_page_bytes_ == 0 && rest.size() >= huge_page_bytes_) {
      has_huge_pages_ = os::make_huge_page(rest.first(huge_page_bytes_)) == 0;
    }
  }
  return id;
}

void TapeBuffers::give(BufferId id) noexcept {
  const os::Lock lock(mutex_);
  free_.give(id);
}

std::uint64_t TapeBuffers::peak_bytes() const {
  const os::Lock lock(mutex_);
  return offset_of(untouched_from_);
}

}  // namespace pageio::detail
