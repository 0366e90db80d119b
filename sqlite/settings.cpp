#include "sqlite/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>

#include "sqlite/sqlite.hpp"

namespace pageio_sqlite {
namespace {

// Sixteen pages of the largest size.
constexpr std::uint64_t min_pool_bytes = std::uint64_t{1} << 20;

// A whole number, and a unit such as M, MB or MiB, in either case. All units are powers of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  const std::string unit(std::find_if(end, text.end(), [](char each) { return each != ' '; }),
                         text.end());
  int shift = 0;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    for (const char* suffix : {"", "b", "i", "ib"}) {
      if (sqlite3_stricmp(unit.c_str(), (prefix + suffix).c_str()) != 0) continue;
      return number <= UINT64_MAX >> shift ? std::optional(number << shift) : std::nullopt;
    }
    shift += 10;
  }
  return std::nullopt;
}

}  // namespace

Settings Settings::of(const char* name, std::string& mistake) {
  const auto refuse = [&](const std::string& key, const char* valid) {
    mistake = key + '=' + sqlite3_uri_parameter(name, key.c_str()) + " is not valid: use " + valid;
    return Settings();
  };
  Settings settings;
  if (const char* text = sqlite3_uri_parameter(name, "pool")) {
    settings.pool_bytes = parse_size(text);
    if (settings.pool_bytes < min_pool_bytes)
      return refuse("pool", "a size of at least 1MiB, such as 256MiB");
  }
  if (const char* text = sqlite3_uri_parameter(name, "method")) {
    using enum pageio::Method;
    constexpr std::array methods{automatic, sync, worker, io_uring};
    const auto* found = std::ranges::find_if(methods, [&](pageio::Method each) {
      return sqlite3_stricmp(text, std::string(to_string(each)).c_str()) == 0;
    });
    if (found == methods.end()) return refuse("method", "automatic, sync, worker or io_uring");
    settings.method = *found;
  }
  if (sqlite3_uri_parameter(name, "direct") != nullptr) {
    // SQLite gives the default for a word that it does not know.
    settings.direct = sqlite3_uri_boolean(name, "direct", 0) != 0;
    if (!settings.direct && sqlite3_uri_boolean(name, "direct", 1) != 0)
      return refuse("direct", "1 or 0");
  }
  return settings;
}

}  // namespace pageio_sqlite
