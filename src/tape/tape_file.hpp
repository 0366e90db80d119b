// The unnamed file of a tape set, and which of its blocks are free.
#pragma once

#include <pageio/tape.hpp>

#include <cstdint>
#include <string>

#include "io/io.hpp"
#include "os/descriptor.hpp"
#include "os/lock.hpp"
#include "tape/block_map.hpp"
#include "tape/lowest_first.hpp"

namespace pageio::detail {

// Thread-safe, except as noted.
class TapeFile {
 public:
  TapeFile(Io& io, const TapeSetOptions& options);
  TapeFile(const TapeFile&) = delete;
  TapeFile& operator=(const TapeFile&) = delete;
  ~TapeFile();

  Result<void> open();  // First, on one thread.

  // Without a checksum.
  [[nodiscard]] const IoTarget& target() const { return target_; }

  // Adds `wanted` blocks to `map`, the lowest free ones; or, where room is short, at least
  // `needed`. Their disk space is reserved. May block on I/O. A failure adds none.
  Result<void> allocate(BlockMap& map, std::uint64_t needed, std::uint64_t wanted);
  void free(const BlockMap& map, TapeIndex first, TapeIndex end) noexcept;

  // Cuts off the free blocks at the file's end, if they are at least half of it. May block on I/O.
  void give_back_space() noexcept;

  void add_to(TapeSetStats& stats) const;

  [[nodiscard]] Error error(std::error_code code, const char* operation,
                            std::optional<BlockNumber> block = {}, std::string detail = {}) const;

 private:
  Result<void> grow_to(std::uint64_t blocks) REQUIRES(mutex_);

  Io& io_;
  const TapeSetOptions& options_;
  os::Descriptor descriptor_;  // Open while it is attached.
  IoTarget target_;

  mutable os::Mutex mutex_{os::LockRank::tape_file};
  LowestFirst blocks_ GUARDED_BY(mutex_);
  std::uint64_t peak_blocks_ GUARDED_BY(mutex_) = 0;
};

}  // namespace pageio::detail
