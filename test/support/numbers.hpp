#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>

namespace pageio::test {

// False unless all of `text` is a whole number.
inline bool parse_number(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace pageio::test
