// Numbers and strings as the store keeps them: little-endian, and with their length first.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kv {

// The first four bytes of every page belong to pageio's checksum.
inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t checksum_bytes = 4;
inline constexpr std::size_t content_bytes = page_bytes - checksum_bytes;

inline std::string_view content_of(std::span<const std::byte> page) {
  return {reinterpret_cast<const char*>(&page[checksum_bytes]), content_bytes};
}

inline void set_content(std::span<std::byte> page, std::string_view content) {
  if (content.size() > content_bytes) throw std::length_error("the content does not fit a page");
  std::byte* end = std::ranges::copy(std::as_bytes(std::span(content)), &page[checksum_bytes]).out;
  std::fill(end, page.data() + page.size(), std::byte{0});
}

struct Encoder {
  template <std::unsigned_integral Number>
  Encoder& number(Number value) {
    for (std::size_t i = 0; i < sizeof value; ++i) bytes += static_cast<char>(value >> (8 * i));
    return *this;
  }

  Encoder& text(std::string_view value) {
    number(static_cast<std::uint16_t>(value.size())).bytes += value;
    return *this;
  }

  std::string bytes;
};

// What it returns refers to the bytes that it was given.
struct Decoder {
  template <std::unsigned_integral Number>
  Number number() {
    std::uint64_t value = 0;
    const std::string_view digits = take(sizeof(Number));
    for (std::size_t i = 0; i < digits.size(); ++i) {
      value |= std::uint64_t{static_cast<unsigned char>(digits[i])} << (8 * i);
    }
    return static_cast<Number>(value);
  }

  std::string_view text() { return take(number<std::uint16_t>()); }

  [[nodiscard]] bool has_text() const {
    return rest.size() >= 2 && rest.size() - 2 >= Decoder(*this).number<std::uint16_t>();
  }

  std::string_view take(std::size_t size) {
    if (size > rest.size()) throw std::runtime_error("the store is damaged: a field is cut short");
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  std::string_view rest;
};

}  // namespace kv
