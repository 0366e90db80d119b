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

std::optional<TapeBuffers::Membership> TapeBuffers::join(BufferHolder& holder) {
  const os::Lock lock(holders_mutex_);
  if (holders_.size() == count()) return std::nullopt;
  const auto share = static_cast<std::uint32_t>(count() / (holders_.size() + 1));
  if (share_.exchange(share) > share) {
    for (BufferHolder* other : holders_) other->keep_at_most(share - 1);
  }
  return holders_.insert(holders_.end(), &holder);
}

void TapeBuffers::leave(Membership membership) {
  const os::Lock lock(holders_mutex_);
  holders_.erase(membership);
  // With room for one more, or a tape that comes and goes would have all visited each time.
  share_ =
      std::max<std::uint32_t>(share_, static_cast<std::uint32_t>(count() / (holders_.size() + 1)));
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
