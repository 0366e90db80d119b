// The two values that verification compares, and sums that are no part of a page.
#pragma once

#include <pageio/checksum.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace pageio::detail {

std::uint32_t stored_checksum(const Checksum& checksum, std::span<const std::byte> page) noexcept;

std::uint32_t computed_checksum(const Checksum& checksum, std::span<const std::byte> page,
                                BlockNumber block) noexcept;

// The plain CRC-32C.
std::uint32_t crc32c_of(std::span<const std::byte> bytes) noexcept;

// Tells whether a page has changed. A page that ends in its own CRC keeps the same CRC whatever it
// holds, so this is one that engines do not use.
std::uint64_t fingerprint_of(std::span<const std::byte> page) noexcept;

}  // namespace pageio::detail
