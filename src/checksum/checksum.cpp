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

bool is_all_zero(std::span<const std::byte> page) {
  return page[0] == std::byte{0} && std::memcmp(page.data(), &page[1], page.size() - 1) == 0;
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
  return ::crc64_jones_norm(0, reinterpret_cast<const unsigned char*>(page.data()), page.size());
}

std::uint32_t detail::stored_checksum(const Checksum& checksum,
                                      std::span<const std::byte> page) noexcept {
  switch (checksum.algorithm()) {
    case Algorithm::crc32c: return le32toh(load<std::uint32_t>(page, checksum.offset()));
    case Algorithm::postgres: return load<std::uint16_t>(page, checksum.offset());
    case Algorithm::none: break;
  }
  return 0;
}

std::uint32_t detail::computed_checksum(const Checksum& checksum, std::span<const std::byte> page,
                                        BlockNumber block) noexcept {
  switch (checksum.algorithm()) {
    case Algorithm::crc32c: return page_crc(checksum, page, block);
    case Algorithm::postgres: return postgres_checksum(page, block);
    case Algorithm::none: break;
  }
  return 0;
}

void Checksum::stamp(std::span<std::byte> page, BlockNumber block) const noexcept {
  const std::uint32_t value = detail::computed_checksum(*this, page, block);
  if (algorithm_ == Algorithm::crc32c) store<std::uint32_t>(page, offset_, htole32(value));
  if (algorithm_ == Algorithm::postgres) store(page, offset_, static_cast<std::uint16_t>(value));
}

bool Checksum::verify(std::span<const std::byte> page, BlockNumber block) const noexcept {
  return detail::stored_checksum(*this, page) == detail::computed_checksum(*this, page, block) ||
         is_all_zero(page);
}

}  // namespace pageio
