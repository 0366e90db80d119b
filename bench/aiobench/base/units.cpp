#include "aiobench/base/units.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

namespace aiobench {
namespace {

constexpr double max_exact = 0x1p53;  // Doubles count in ones up to here.
constexpr std::array<std::string_view, 5> size_units{"B", "KiB", "MiB", "GiB", "TiB"};
constexpr std::array<std::string_view, 4> time_units{"ns", "us", "ms", "s"};

struct Quantity {
  double number;
  std::string unit;  // In lower case.
};

std::optional<Quantity> parse_quantity(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  return Quantity{number, lower_case(trim({end, text.end()}))};
}

}  // namespace

std::string_view trim(std::string_view text, std::string_view unwanted) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::string lower_case(std::string_view text) {
  return boost::algorithm::to_lower_copy(std::string(text), std::locale::classic());
}

std::optional<std::uint64_t> parse_count(std::string_view text) {
  text = trim(text);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return count;
}

std::optional<double> parse_number(std::string_view text) {
  const auto quantity = parse_quantity(text);
  if (!quantity || !quantity->unit.empty()) return std::nullopt;
  return quantity->number;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const auto quantity = parse_quantity(text);
  if (!quantity) return std::nullopt;
  double bytes = quantity->number;
  for (const std::string_view name : size_units) {
    const std::string full = lower_case(name);
    const std::string letter = full.substr(0, full.size() > 1 ? 1 : 0);
    const bool is_kubernetes = !letter.empty() && quantity->unit == letter + "i";
    if (quantity->unit == full || quantity->unit == letter || quantity->unit == letter + "b" ||
        is_kubernetes) {
      if (bytes > max_exact || (letter.empty() && bytes != std::floor(bytes))) break;
      return static_cast<std::uint64_t>(bytes);
    }
    bytes *= 1024;
  }
  return std::nullopt;
}

std::optional<double> parse_share(std::string_view text) {
  text = trim(text);
  // Moving the exponent, unlike dividing, gives 0.07% exactly the value of 0.0007.
  const auto share = text.ends_with('%')
                         ? parse_number(std::string(trim(text.substr(0, text.size() - 1))) + "e-2")
                         : parse_number(text);
  return share <= 1.0 ? share : std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
  const auto quantity = parse_quantity(text);
  if (!quantity) return std::nullopt;
  if (quantity->number == 0 && quantity->unit.empty()) return std::chrono::nanoseconds(0);
  static const std::map<std::string_view, double> nanoseconds_in{
      {"ns", 1},  {"us", 1e3},  {"µs", 1e3}, {"usec", 1e3}, {"ms", 1e6},   {"msec", 1e6},
      {"s", 1e9}, {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  const auto unit = nanoseconds_in.find(quantity->unit);
  if (unit == nanoseconds_in.end() || quantity->number * unit->second > max_exact)
    return std::nullopt;
  return std::chrono::nanoseconds(std::llround(quantity->number * unit->second));
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_size(std::uint64_t bytes) {
  std::size_t unit = 0;
  while (unit + 1 < size_units.size() && bytes >> (10 * (unit + 1)) > 0) ++unit;
  const double number = std::ldexp(static_cast<double>(bytes), -10 * static_cast<int>(unit));
  if (number >= 100) return fmt::format("{:.0f}{}", number, size_units[unit]);
  return fmt::format("{:.3g}{}", number, size_units[unit]);
}

std::string format_share(double share) { return fmt::format("{:g}%", share * 100); }

std::string format_duration(std::chrono::nanoseconds duration) {
  if (duration.count() == 0) return "0";
  auto number = static_cast<double>(duration.count());
  std::size_t unit = 0;
  for (; unit + 1 < time_units.size() && number >= 1000; ++unit) number /= 1000;
  return fmt::format("{:g}{}", number, time_units[unit]);
}

}  // namespace aiobench
