#include "aiobench/trace.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <string_view>

#include "aiobench/errors.hpp"
#include "aiobench/units.hpp"

namespace aiobench {
namespace {

[[noreturn]] void fail_too_large(const std::string& name) {
  fail("{}: a trace may have at most {}", name, format_size(max_trace_bytes));
}

// A pipe has no size to check beforehand, and may never end.
std::string read_bounded(std::istream& input, const std::string& name) {
  std::string text;
  std::array<char, 65536> piece{};
  while (input.read(piece.data(), piece.size()) || input.gcount() > 0) {
    const std::string_view got(piece.data(), static_cast<std::size_t>(input.gcount()));
    if (got.find('\0') != std::string_view::npos) {
      fail("{}: this is binary or UTF-16, not plain text: save it as UTF-8", name);
    }
    if (text.size() + got.size() > max_trace_bytes) fail_too_large(name);
    text += got;
  }
  if (input.bad()) fail_with_errno(name, "read");
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

// The line without its comment and padding. A spreadsheet's error value is no comment.
std::string_view field_of(std::string_view line) {
  constexpr std::string_view padding = " \t\",;";
  constexpr std::array<std::string_view, 7> errors{"#N/A",   "#REF!", "#VALUE!", "#DIV/0!",
                                                   "#NAME?", "#NUM!", "#NULL!"};
  line = trim(line, padding);
  return std::ranges::count(errors, line) > 0 ? line
                                              : trim(line.substr(0, line.find('#')), padding);
}

// A word such as "block". With a digit in it, it might be a mistyped number.
bool is_header(std::string_view line) {
  return !line.starts_with('#') &&
         std::ranges::none_of(line, [](unsigned char c) { return std::isdigit(c) != 0; });
}

std::string excerpt(std::string_view line) {
  std::string shown(line.substr(0, 40));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

}  // namespace

BlockList parse_trace(std::istream& input, const std::string& name) {
  const std::string whole = read_bounded(input, name);
  std::string_view text = whole;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());

  BlockList blocks;
  bool at_start = true;
  for (std::uint64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    const std::string_view field = field_of(line);
    if (field.empty()) continue;
    if (const auto block = parse_count(field)) {
      blocks.push_back(*block);
    } else if (!at_start || !is_header(field)) {
      fail("{} line {}: '{}' is not a block number: put one whole number from 0 on each line", name,
           number, excerpt(field));
    }
    at_start = false;
  }
  if (blocks.empty()) fail("{}: the trace has no block numbers", name);
  return blocks;
}

BlockList read_trace(const std::filesystem::path& path) {
  std::error_code no_size;
  if (const auto bytes = std::filesystem::file_size(path, no_size);
      !no_size && bytes > max_trace_bytes) {
    fail_too_large(path);
  }
  std::ifstream input(path, std::ios::binary);
  if (!input) fail_with_errno(path, "open");
  return parse_trace(input, path);
}

}  // namespace aiobench
