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

// Whether the page will pass `verify` once it has been stamped. If not, this says why.
bool can_be_stored(const Checksum& checksum, std::span<const std::byte> page) noexcept;
inline constexpr const char* not_a_postgres_page =
    "its pd_upper is 0 but it is not all zeros, which PostgreSQL refuses: if its pages are not "
    "PostgreSQL's, open the file with Checksum::postgres_any_page()";

// Whether PostgreSQL's rule for new pages applies to this one.
bool is_new_postgres_page(const Checksum& checksum, std::span<const std::byte> page) noexcept;

// The checksum that accepts every page which has the right sum under this one.
constexpr Checksum of_any_page(const Checksum& checksum) {
  return checksum == Checksum::postgres() ? Checksum::postgres_any_page() : checksum;
}

bool is_all_zero(std::span<const std::byte> bytes) noexcept;

// The plain CRC-32C.
std::uint32_t crc32c_of(std::span<const std::byte> bytes) noexcept;

// Tells whether a page has changed. A page that ends in its own CRC keeps the same CRC whatever it
// holds, so this is one that engines do not use.
std::uint64_t fingerprint_of(std::span<const std::byte> page) noexcept;

}  // namespace pageio::detail
