// The pool's shared memory: the frames' bytes, room for the pool to grow, and then scratch space
// for gaps and writes.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "os/memory.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

// Thread-safe, except as noted.
class PageMemory {
 public:
  static constexpr std::size_t gap_bytes = std::size_t{4} << 20;
  // The staging memory has room for so many batches of writes. A large pool has twice as many, for
  // pages that wait for their copies to be synced.
  static constexpr std::size_t batch_bytes = std::size_t{1} << 20;
  static constexpr std::uint32_t usual_batches = 8;
  static std::uint32_t batches_for(std::uint64_t frame_bytes) {
    return frame_bytes >= 8 * batch_bytes * usual_batches ? 2 * usual_batches : usual_batches;
  }

  // Fails with: out_of_memory.
  static Result<void> check_fits(std::uint64_t frames, std::uint64_t page_bytes,
                                 const char* operation);

  // `options` must be valid. Fails with: out_of_memory, or an errno.
  static Result<std::unique_ptr<PageMemory>> create(const PoolOptions& options);

  PageMemory(os::SharedMemory memory, std::size_t gap_offset, std::uint32_t staged_batches,
             bool prefault, bool wants_huge_pages)
      : memory_(std::move(memory)),
        gap_offset_(gap_offset),
        staged_batches_(staged_batches),
        prefault_(prefault),
        wants_huge_pages_(wants_huge_pages),
        huge_pages_(prefault && wants_huge_pages) {}

  [[nodiscard]] std::span<std::byte> bytes() const { return memory_.mapping.bytes(); }
  [[nodiscard]] const os::SharedMemory& shared() const { return memory_; }
  [[nodiscard]] std::uint64_t gap_offset() const { return gap_offset_; }
  [[nodiscard]] std::uint64_t staging_offset() const { return gap_offset_ + gap_bytes; }
  [[nodiscard]] std::uint32_t staged_batches() const { return staged_batches_; }

  // The scratch space of the double-write files.
  [[nodiscard]] std::uint64_t double_write_offset() const {
    return staging_offset() + (staged_batches_ * batch_bytes);
  }

  // These two set how much of the memory belongs to frames. Nobody may use what is given up. One
  // thread at a time may call them. Growing fails with an errno, if the memory is taken at once.
  Result<void> grow_to(std::size_t frame_bytes);
  void shrink_to(std::size_t frame_bytes, bool release);

  // A huge page takes milliseconds to make, and a pool may never have more than a few pages. So
  // they come into use only once it has been given so many bytes of them, or `at_once`. True for
  // the call that brings them in.
  bool note_claimed(std::size_t bytes, bool at_once) {
    constexpr std::size_t bytes_before_huge_pages = std::size_t{512} << 10;
    return wants_huge_pages_ && !huge_pages_ &&
           (at_once || claimed_bytes_.fetch_add(bytes) + bytes >= bytes_before_huge_pages) &&
           !huge_pages_.exchange(true);
  }
  [[nodiscard]] bool has_huge_pages() const { return huge_pages_; }

  // Turns the memory up to a little past `offset` into huge pages, if they are in use. Shared
  // memory does not get them by being touched, so this must run ahead of the first use.
  void prepare_up_to(std::uint64_t offset);

  // How far a thread should do that ahead of the frame at `offset`, and whether it is time to. A
  // small pool has no lead, and none takes over an eighth more than it uses.
  static std::uint64_t lead_at(std::uint64_t offset) {
    return std::min<std::uint64_t>(offset / 8, std::uint64_t{32} << 20);
  }
  [[nodiscard]] bool lead_is_short(std::uint64_t offset) const {
    const std::size_t prepared = prepared_bytes_.load(std::memory_order_relaxed);
    return huge_pages_ && prepared < frame_bytes_.load(std::memory_order_relaxed) &&
           lead_at(offset) >= huge_page_bytes_ && prepared < offset + lead_at(offset);
  }

  // The same for the usual batches of the staging memory, before a write.
  void prepare_staging();

  // Only a try can tell whether the system gives huge pages. It is made on other memory.
  void describe_in(EffectiveSettings& settings);

  // For a closed pool. `keep_pages` if some are still pinned. Not thread-safe.
  void close(bool keep_pages);

 private:
  [[nodiscard]] Result<void> populate(std::size_t offset, std::size_t end) const;
  void try_huge_pages_in(std::size_t offset, std::size_t end) const;

  os::SharedMemory memory_;
  std::size_t gap_offset_;
  std::uint32_t staged_batches_;
  bool prefault_;
  bool wants_huge_pages_;
  const std::size_t huge_page_bytes_ = os::huge_page_bytes();
  os::Atomic<bool> huge_pages_;
  os::Atomic<bool> has_passed_trial_{false};
  os::Atomic<std::size_t> claimed_bytes_{0};
  os::Atomic<std::size_t> frame_bytes_{0};
  os::Atomic<std::size_t> prepared_bytes_{0};
  os::Atomic<bool> is_staging_prepared_{false};
};

}  // namespace pageio::detail
