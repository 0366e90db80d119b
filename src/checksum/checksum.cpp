#include "checksum/checksum.hpp"

#include <endian.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>

#include <array>
#include <cstring>

#include "checksum/postgres.hpp"

namespace pageio {
namespace {

using Algorithm = Checksum::Algorithm;

// ISA-L picks its vector kernel at run time. It does not write to the buffer.
std::uint32_t extend_crc(std::uint32_t crc, std::span<const std::byte> bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return bytes.empty() ? crc : ::crc32_iscsi(data, static_cast<int>(bytes.size()), crc);
}

std::uint32_t page_crc(const Checksum& checksum, std::span<const std::byte> page,
                       BlockNumber block) {
  const std::array<std::uint64_t, 2> place{htole64(block), htole64(checksum.salt())};
  std::uint32_t crc = extend_crc(~0U, std::as_bytes(std::span(place)));
  crc = extend_crc(crc, page.first(checksum.offset()));
  return ~extend_crc(crc, page.subspan(checksum.offset() + checksum.field_bytes()));
}

bool is_zero_but_for_field(const Checksum& checksum, std::span<const std::byte> page) {
  return detail::is_all_zero(page.first(checksum.offset())) &&
         detail::is_all_zero(page.subspan(checksum.offset() + checksum.field_bytes()));
}

template <class Field>
Field load(std::span<const std::byte> page, std::uint32_t offset) {
  Field field{};
  std::memcpy(&field, &page[offset], sizeof field);
  return field;
}

template <class Field>
void store(std::span<std::byte> page, std::uint32_t offset, Field field) {
  std::memcpy(&page[offset], &field, sizeof field);
}

}  // namespace

std::uint32_t detail::crc32c_of(std::span<const std::byte> bytes) noexcept {
  return ~extend_crc(~0U, bytes);
}

std::uint64_t detail::fingerprint_of(std::span<const std::byte> page) noexcept {
  const auto* bytes = reinterpret_cast<const unsigned char*>(page.data());
#ifdef __x86_64__  // ISA-L 2.30 uses PCLMULQDQ wherever it finds SSE 4.2, which ends in SIGILL.
  if (!__builtin_cpu_supports("pclmul")) return ::crc64_jones_norm_base(0, bytes, page.size());
#endif
  return ::crc64_jones_norm(0, bytes, page.size());
}

std::uint32_t detail::stored_checksum(const Checksum& checksum,
                                      std::span<const std::byte> page) noexcept {
  switch (checksum.algorithm()) {
    case Algorithm::crc32c: return le32toh(load<std::uint32_t>(page, checksum.offset()));
    case Algorithm::postgres:
    case Algorithm::postgres_any_page: return load<std::uint16_t>(page, checksum.offset());
    case Algorithm::none: break;
  }
  return 0;
}

std::uint32_t detail::computed_checksum(const Checksum& checksum, std::span<const std::byte> page,
                                        BlockNumber block) noexcept {
  switch (checksum.algorithm()) {
    case Algorithm::crc32c: return page_crc(checksum, page, block);
    case Algorithm::postgres:
    case Algorithm::postgres_any_page: return postgres_checksum(page, block);
    case Algorithm::none: break;
  }
  return 0;
}

bool detail::is_all_zero(std::span<const std::byte> bytes) noexcept {
  return bytes[0] == std::byte{0} && std::memcmp(bytes.data(), &bytes[1], bytes.size() - 1) == 0;
}

bool detail::is_new_postgres_page(const Checksum& checksum,
                                  std::span<const std::byte> page) noexcept {
  constexpr std::uint32_t pd_upper_offset = 14;
  return checksum.algorithm() == Algorithm::postgres &&
         load<std::uint16_t>(page, pd_upper_offset) == 0;
}

bool detail::can_be_stored(const Checksum& checksum, std::span<const std::byte> page) noexcept {
  return !is_new_postgres_page(checksum, page) || is_zero_but_for_field(checksum, page);
}

void Checksum::stamp(std::span<std::byte> page, BlockNumber block) const noexcept {
  if (algorithm_ == Algorithm::none) return;
  const std::uint32_t value = detail::computed_checksum(*this, page, block);
  if (algorithm_ == Algorithm::crc32c) {
    store<std::uint32_t>(page, offset_, htole32(value));
    return;
  }
  // The field of an empty page may be left over from what the page held before.
  const bool gets_none =
      detail::is_new_postgres_page(*this, page) || is_zero_but_for_field(*this, page);
  store(page, offset_, static_cast<std::uint16_t>(gets_none ? 0 : value));
}

bool Checksum::verify(std::span<const std::byte> page, BlockNumber block) const noexcept {
  return (!detail::is_new_postgres_page(*this, page) &&
          detail::stored_checksum(*this, page) == detail::computed_checksum(*this, page, block)) ||
         detail::is_all_zero(page);
}

}  // namespace pageio
