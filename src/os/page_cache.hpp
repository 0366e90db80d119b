// Asking what the kernel's page cache has, and telling it what will be needed.
#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>

namespace pageio::os {

// As read_at, but reads only what the page cache has. Gives -EAGAIN if that is nothing, having
// started to fetch it, and -EOPNOTSUPP where the file system cannot tell.
std::int64_t read_cached_at(int descriptor, std::span<const iovec> into,
                            std::uint64_t offset) noexcept;

// Whether the page cache has that byte; false if there is no way to tell. It never waits for I/O.
bool is_cached(int descriptor, std::uint64_t offset) noexcept;

// The same, but it starts no I/O either, and is true if there is no way to tell, as before
// Linux 6.5.
bool may_be_cached(int descriptor, std::uint64_t offset) noexcept;

// Starts to fetch a range into the page cache.
void advise_will_need(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept;

}  // namespace pageio::os
