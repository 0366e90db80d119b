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
  ++in_use_;
  set_early_blocks(holder, 0);
  while (count() - early_blocks_ < in_use_) {
    early_.front()->keep_at_most(0);
    set_early_blocks(*early_.front(), 0);
  }
  settle_shares();
  holder.keep_at_most(share_);
  users_.push_back(holder);
  return true;
}

void TapeBuffers::leave(BufferHolder& holder) {
  const os::Lock lock(holders_mutex_);
  holder.keep_at_most(0);
  line_.erase(holder);
  set_early_blocks(holder, 0);
  if (users_.erase(holder)) --in_use_;
  // With room for one more, or a tape that comes and goes would have all visited each time.
  share_ = std::max<std::uint32_t>(share_, (count() - early_blocks_) / (in_use_ + 1));
}

void TapeBuffers::line_up(BufferHolder& holder) {
  const os::Lock lock(holders_mutex_);
  line_.push_back(holder);
}

void TapeBuffers::read_early(const BufferHolder& reader, std::uint64_t total, std::uint64_t each) {
  const os::Lock lock(holders_mutex_);
  const std::uint32_t most = std::min(count() / 2, count() - in_use_);
  for (BufferHolder* next = reader.in_line_.next;
       next != nullptr && !next->as_user_.is_listed && total > 0 && early_blocks_ < most;
       next = next->in_line_.next) {
    const std::uint64_t room = next->early_blocks_ + most - early_blocks_;
    if (const std::uint64_t wanted = std::min({total, each, room}); wanted > next->early_blocks_) {
      set_early_blocks(*next, static_cast<std::uint32_t>(wanted));
      settle_shares();
      set_early_blocks(*next, static_cast<std::uint32_t>(next->read_early(wanted)));
    }
    total -= std::clamp<std::uint64_t>(next->early_blocks_, 1, total);
  }
}

void TapeBuffers::set_early_blocks(BufferHolder& holder, std::uint32_t blocks) {
  early_blocks_ += blocks - std::exchange(holder.early_blocks_, blocks);
  early_.erase(holder);
  if (blocks > 0) early_.push_back(holder);
}

void TapeBuffers::settle_shares() {
  const std::uint32_t share = (count() - early_blocks_) / in_use_;
  if (share_.exchange(share) <= share) return;
  for (BufferHolder* user = users_.front(); user != nullptr; user = user->as_user_.next)
    user->keep_at_most(share - 1);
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
    // The first has small pages, since a small spill would take less time than making it.
    if (id > 0 && offset_of(id) % huge_page_bytes_ == 0 && rest.size() >= huge_page_bytes_) {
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
