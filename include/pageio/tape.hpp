// Spill tapes: many temporary streams of bytes in one file. docs/reference/tapes.md is their
// manual.
#pragma once

#include <pageio/io_options.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

namespace pageio {

inline constexpr std::uint32_t max_prealloc_blocks = 65536;

struct TapeSetOptions {
  std::filesystem::path directory{};  // Where the unnamed file goes. Required.

  // For the buffers of all tapes. Each tape that is being written or read needs one block of it,
  // and the rest is shared out for write-behind and look-ahead.
  std::size_t memory_bytes = std::size_t{32} << 20;
  std::size_t block_bytes = 8192;  // A power of two from 1 to 64 KiB.

  // A tape takes this many blocks of the file at first, and twice as many each time after, but
  // never more than the limit. Make them equal for a fixed size. Both are from 1 to
  // max_prealloc_blocks.
  std::uint32_t prealloc_first_blocks = 8;
  std::uint32_t prealloc_limit_blocks = 128;

  std::optional<std::uint64_t> max_file_bytes{};  // Past it, `append` gives size_cap_reached.

  // The most requests in flight for one tape, up to max_io_concurrency. 0 turns write-behind,
  // look-ahead and merging off.
  std::uint32_t io_concurrency = 256;
  // The largest merged request. It is rounded down to whole blocks, from 1 to 128 of them.
  std::size_t combine_limit_bytes = std::size_t{128} << 10;

  bool direct = false;  // Bypasses the kernel's page cache.
  IoOptions io{};
  bool reserve_space = true;  // As FileOptions's. Without it, a full disk breaks a tape.
};

struct TapeSetStats {
  std::uint64_t file_peak_bytes = 0;  // The file's size at its peak.
  std::uint64_t file_now_bytes = 0;
  std::uint64_t used_bytes = 0;  // Of the blocks that tapes have now, preallocated ones included.
  std::uint64_t memory_peak_bytes = 0;
  IoStats io{};
  WorkerStats workers{};
};

enum class TapeReading {
  once,  // Each block is free for other tapes as soon as it has been read.
  many_times,
};

namespace detail {
class TapeImpl;
class TapeSetImpl;
}  // namespace detail

// Is written, rewound, and then read. Made by TapeSet::create_tape. Move-only.
//
// One thread at a time may use a tape, and different tapes may be used from different threads. Each
// member that returns a Result may block on I/O, and can also fail with `closed` (for an empty
// handle) and `wrong_process`.
class PAGEIO_API Tape {
 public:
  Tape() noexcept;
  Tape(Tape&& other) noexcept;
  Tape& operator=(Tape&& other) noexcept;
  ~Tape();  // Waits for its requests in flight, frees its blocks, and may shorten the file.

  // Fails, appending nothing, with: invalid_argument (after `rewind`), budget_too_small,
  // size_cap_reached, or an errno such as ENOSPC. A write that fails breaks the tape: a later
  // call gives its error, the first `read` at the latest.
  Result<void> append(std::span<const std::byte> bytes);

  // Ends the writing, gives back unused blocks and memory, and goes to the start. It waits for the
  // writes, unless they are direct and their space is reserved. Fails with: the error of a write,
  // or invalid_argument if some of the tape was read `once`.
  Result<void> rewind(TapeReading how);

  // Fills `into`, unless the tape ends first, and returns the number of bytes. Fails with:
  // invalid_argument (before `rewind`), budget_too_small, corrupt_page, or the errno of a read or a
  // write. `position_bytes` then says how far it got, and the next call tries again from there.
  Result<std::size_t> read(std::span<std::byte> into);

  [[nodiscard]] std::uint64_t size_bytes() const noexcept;
  [[nodiscard]] std::uint64_t position_bytes() const noexcept;  // The bytes read since `rewind`.

 private:
  friend class TapeSet;

  std::unique_ptr<detail::TapeImpl> impl_;
};

// One unnamed file, its memory and its I/O method. They last until the set and all its tapes have
// been destroyed, in any order, or the process ends in any way. Move-only and thread-safe.
class PAGEIO_API TapeSet {
 public:
  // Fails with: invalid_argument, out_of_memory, method_unavailable, direct_io_unsupported, or an
  // errno.
  static Result<TapeSet> open(const TapeSetOptions& options);

  TapeSet() noexcept = default;  // A set that is closed.
  TapeSet(TapeSet&& other) noexcept = default;
  TapeSet& operator=(TapeSet&& other) noexcept = default;

  // An empty tape, which takes no block until it is written. Fails with: closed, wrong_process.
  Result<Tape> create_tape() const;

  [[nodiscard]] EffectiveSettings effective() const;
  [[nodiscard]] TapeSetStats stats() const;  // It waits if the file is growing just then.

 private:
  std::shared_ptr<detail::TapeSetImpl> impl_;
};

}  // namespace pageio
