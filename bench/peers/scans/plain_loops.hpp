// What a program would do without a pool. Both throw if a read fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace peers {

// Reads the whole file through the page cache, 128 KiB at a time, going round `memory`. `advice` is
// for posix_fadvise.
void read_with_pread(const std::filesystem::path& path, int advice, std::span<std::byte> memory);

// Reads the blocks directly, 256 at a time. Nothing is registered with the ring. `flags` are for
// its set-up.
void read_with_bare_ring(const std::filesystem::path& path, std::span<const std::uint64_t> blocks,
                         std::size_t block_bytes, unsigned flags, std::span<std::byte> memory);

}  // namespace peers
