// A tape set's memory, in buffers of one block.
//
// The tapes that are being written or read have equal shares of it. One that joins them makes the
// others give up what exceeds the new share, so no tape can be starved by idle ones. Writes in
// flight may borrow what is left: they give it back by themselves.
//
// The device would stand still at the start of each tape, until its first read came back. So tapes
// stand in line in the order of their rewinding, and a reader starts the reads of those behind its
// own. Such early tapes may never be read, so together they have at most half of the memory. They
// give way to any tape that could not otherwise be used.
#pragma once

#include <pageio/tape.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/list.hpp"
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
  // Starts the reads of up to so many of its first blocks, and returns how many it then has.
  virtual std::uint64_t read_early(std::uint64_t blocks) noexcept = 0;

 protected:
  ~BufferHolder() = default;

 private:
  friend class TapeBuffers;

  ListLink<BufferHolder> as_user_;
  ListLink<BufferHolder> as_early_;
  ListLink<BufferHolder> in_line_;
  std::uint32_t early_blocks_ = 0;  // It has no more than that.
};

// Thread-safe.
class TapeBuffers {
 public:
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

  // These four may block on I/O, and the caller must hold no tape's mutex.
  [[nodiscard]] bool join(BufferHolder& holder);  // False if each buffer has a tape in use.
  void leave(BufferHolder& holder);               // It loses its buffers, and its place in line.
  void line_up(BufferHolder& holder);
  // Has the tapes behind the reader's read `total` blocks early, and up to `each`.
  void read_early(const BufferHolder& reader, std::uint64_t total, std::uint64_t each);

  [[nodiscard]] std::uint32_t in_use() const { return in_use_; }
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
  void set_early_blocks(BufferHolder& holder, std::uint32_t blocks) REQUIRES(holders_mutex_);
  void settle_shares() REQUIRES(holders_mutex_);

  const os::SharedMemory memory_;
  const std::uint64_t block_bytes_;
  const std::size_t huge_page_bytes_ = os::huge_page_bytes();
  std::vector<IoError> io_errors_;
  os::Atomic<std::uint32_t> share_;
  os::Atomic<bool> has_huge_pages_{false};

  os::Mutex holders_mutex_{os::LockRank::tape_holders};
  List<BufferHolder, &BufferHolder::as_user_> users_ GUARDED_BY(holders_mutex_);
  List<BufferHolder, &BufferHolder::as_early_> early_ GUARDED_BY(holders_mutex_);
  List<BufferHolder, &BufferHolder::in_line_> line_ GUARDED_BY(holders_mutex_);
  std::uint32_t early_blocks_ GUARDED_BY(holders_mutex_) = 0;
  os::Atomic<std::uint32_t> in_use_{0};

  mutable os::Mutex mutex_{os::LockRank::tape_buffers};
  LowestFirst free_ GUARDED_BY(mutex_);
  BufferId untouched_from_ GUARDED_BY(mutex_) = 0;
};

}  // namespace pageio::detail
