// A tape set's memory, in buffers of one block.
//
// The tapes that are being written or read have equal shares of it. One that joins them makes the
// others give up what exceeds the new share, so no tape can be starved by idle ones. Writes in
// flight may borrow what is left: they give it back by themselves.
#pragma once

#include <pageio/tape.hpp>

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "io/batch.hpp"
#include "os/lock.hpp"
#include "os/memory.hpp"
#include "tape/lowest_first.hpp"

namespace pageio::detail {

using BufferId = std::uint32_t;

class BufferHolder {
 public:
  // Leaves it at most `count` buffers, beside the one in its user's hands. Any thread may call it.
  virtual void keep_at_most(std::uint32_t count) = 0;

 protected:
  ~BufferHolder() = default;
};

// Thread-safe.
class TapeBuffers {
 public:
  using Membership = std::list<BufferHolder*>::iterator;

  TapeBuffers(os::SharedMemory memory, std::size_t block_bytes);

  [[nodiscard]] const os::SharedMemory& memory() const { return memory_; }
  [[nodiscard]] std::uint32_t count() const {
    return static_cast<std::uint32_t>(io_errors_.size());
  }
  [[nodiscard]] std::uint64_t offset_of(BufferId id) const { return id * block_bytes_; }
  [[nodiscard]] BufferId at(std::uint64_t offset) const {
    return static_cast<BufferId>(offset / block_bytes_);
  }
  [[nodiscard]] std::span<std::byte> bytes_of(BufferId id) const {
    return memory_.mapping.bytes().subspan(offset_of(id), block_bytes_);
  }
  IoError& io_error_of(BufferId id) { return io_errors_[id]; }  // Of its read. For its holder.

  // Nothing if every buffer is somebody's share already. It may block on I/O.
  std::optional<Membership> join(BufferHolder& holder);
  void leave(Membership membership);

  // At least 1.
  [[nodiscard]] std::uint32_t share() const { return share_; }

  // For a holder that is below its share. Completes requests until a buffer is free, having
  // submitted the caller's `batch`.
  BufferId take(Io& io, Batch* batch = nullptr);
  void give(BufferId id) noexcept;

  [[nodiscard]] std::uint64_t peak_bytes() const;
  [[nodiscard]] bool has_huge_pages() const { return has_huge_pages_; }

 private:
  std::optional<BufferId> try_take();

  const os::SharedMemory memory_;
  const std::uint64_t block_bytes_;
  const std::size_t huge_page_bytes_ = os::huge_page_bytes();
  std::vector<IoError> io_errors_;
  os::Atomic<std::uint32_t> share_;
  os::Atomic<bool> has_huge_pages_{false};

  os::Mutex holders_mutex_{os::LockRank::tape_holders};
  std::list<BufferHolder*> holders_ GUARDED_BY(holders_mutex_);

  mutable os::Mutex mutex_{os::LockRank::tape_buffers};
  LowestFirst free_ GUARDED_BY(mutex_);
  BufferId untouched_from_ GUARDED_BY(mutex_) = 0;
};

}  // namespace pageio::detail
