// The blocking system calls behind requests. Each returns a count of bytes, or minus an errno.
#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>

namespace pageio::os {

std::int64_t read_at(int descriptor, std::span<const iovec> into, std::uint64_t offset) noexcept;

inline constexpr int atomic_write_flag = 0x40;  // RWF_ATOMIC, which older headers lack.

std::int64_t write_at(int descriptor, std::span<const iovec> from, std::uint64_t offset) noexcept;
std::int64_t write_with(int flags, int descriptor, std::span<const iovec> from,
                        std::uint64_t offset) noexcept;

std::int64_t sync_file(int descriptor, bool data_only) noexcept;

// With `reserve`, growing takes the disk space, where the file system can. A failure leaves the
// size as it was.
std::int64_t resize_file(int descriptor, std::uint64_t bytes, bool reserve) noexcept;

// What may be taken ahead of need: a sixteenth of the disk's free space, or 0 if that is not known.
std::uint64_t spare_disk_bytes(int descriptor) noexcept;

// Leaves the file's size as it is. It takes no more than that.
bool reserve_past_end(int descriptor, std::uint64_t size, std::uint64_t end) noexcept;

}  // namespace pageio::os
