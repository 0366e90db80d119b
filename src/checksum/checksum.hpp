// The two values that verification compares.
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

}  // namespace pageio::detail
