// A real file that stands for the kernel's view of it, and a journal of what the disk may lack.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "os/descriptor.hpp"
#include "testing/prng.hpp"

namespace pageio::detail {

// Not thread-safe. A failure of the real file throws std::system_error.
class SimulatedFile {
 public:
  using Bytes = std::vector<std::byte>;
  using Moment = std::uint64_t;  // Counts the file's changes.

  SimulatedFile(os::Descriptor descriptor, std::uint64_t size, std::uint32_t sector_bytes)
      : descriptor_(std::move(descriptor)), size_(size), sector_bytes_(sector_bytes) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }
  // What is not torn: a sector, or a page if the last write was atomic.
  [[nodiscard]] std::uint64_t sector_bytes() const {
    return std::max(sector_bytes_, atomic_bytes_);
  }
  void set_atomic_bytes(std::uint64_t bytes) { atomic_bytes_ = bytes; }
  [[nodiscard]] bool is_deleted() const;
  [[nodiscard]] Moment now() const { return synced_ + unsynced_.size(); }
  [[nodiscard]] bool is_durable() const { return unsynced_.empty(); }

  // Fewer at the end of the file.
  [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t count) const;
  void write(std::uint64_t offset, Bytes bytes);
  void resize(std::uint64_t size);

  // A write that is kept, lost or torn.
  void write_unreliably(std::uint64_t offset, std::span<const std::byte> bytes, Prng& prng);

  // Makes durable the changes from before `moment`.
  void sync(Moment moment);

  // These make every unsynced write an unreliable one, and what is left durable. Changes of size
  // go through a file system's journal: a failed sync keeps them, and a power cut the earliest.
  void fail_sync(Prng& prng) { resolve_unsynced(prng, unsynced_.size()); }
  void lose_power(Prng& prng) { resolve_unsynced(prng, prng.below(unsynced_.size() + 1)); }

 private:
  // A write if it has `after`, and else a change of size.
  struct Change {
    std::uint64_t offset;  // The new size, for a change of size.
    std::uint64_t size_before;
    Bytes before;  // What it destroyed, from `offset` on.
    Bytes after;
  };

  void resolve_unsynced(Prng& prng, std::size_t resizes_kept_until);
  void store(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void set_size(std::uint64_t size);

  os::Descriptor descriptor_;
  std::uint64_t size_;
  std::uint64_t sector_bytes_;
  std::uint64_t atomic_bytes_ = 0;
  Moment synced_ = 0;
  std::deque<Change> unsynced_;
};

}  // namespace pageio::detail
