#include "aiobench/traces/trace.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <string_view>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"

namespace aiobench {
namespace {

constexpr std::string_view iolog_header = "fio version ";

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
  std::size_t end = 40;
  while (end < std::min<std::size_t>(line.size(), 43) && (line[end] & 0xC0) == 0x80)
    ++end;  // In a character.
  std::string shown(line.substr(0, end));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

// Calls `visit(line, number)` for each line.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (std::uint64_t number = 1; !text.empty(); ++number) visit(take_line(text), number);
}

Trace parse_list(std::string_view text, const std::string& name) {
  Trace trace;
  bool at_start = true;
  for_each_line(text, [&](std::string_view line, std::uint64_t number) {
    const std::string_view field = field_of(line);
    if (field.empty()) return;
    if (const auto block = parse_count(field)) {
      trace.numbers.push_back(*block);
    } else if (!at_start || !is_header(field)) {
      fail("{} line {}: '{}' is not a block number: put one whole number from 0 on each line", name,
           number, excerpt(field));
    }
    at_start = false;
  });
  if (trace.numbers.empty()) fail("{}: the trace has no block numbers", name);
  return trace;
}

// A line is "[TIME] FILE ACTION [OFFSET LENGTH]". It is read from the right, because fio does not
// quote a name with spaces. Each member throws the cause of a refusal.
class Iolog {
 public:
  void add(std::string_view line) {
    if (line.starts_with(iolog_header)) {  // fio appends each run to an old log.
      has_times_ = line == "fio version 3 iolog";
      if (!has_times_ && line != "fio version 2 iolog") fail("only versions 2 and 3 can be read");
      return;
    }
    if (has_times_) {
      const std::string_view time = line.substr(0, line.find_first_of(" \t"));
      if (!parse_count(time)) fail("a line of version 3 begins with a time");
      line = trim(line.substr(time.size()));
    }
    const std::string_view last = take_last_word(line);
    if (last == "add" || last == "open" || last == "close") return;
    const auto bytes = parse_count(last);
    const auto offset = parse_count(take_last_word(line));
    const std::string_view action = take_last_word(line);
    if (!bytes || !offset || line.empty())
      fail("expected a file, an action, an offset and a length");
    add_action(line, action, {*offset, *bytes});
  }

  Trace trace;

 private:
  static std::string_view take_last_word(std::string_view& line) {
    const std::string_view word = line.substr(line.find_last_of(" \t") + 1);
    line = trim(line.substr(0, line.size() - word.size()));
    return word;
  }

  void add_action(std::string_view file, std::string_view action, Trace::Extent extent) {
    constexpr std::array others{"write", "trim", "sync", "datasync", "sync_file_range", "wait"};
    if (std::ranges::count(others, action) > 0) {
      ++trace.skipped;
      return;
    }
    if (action != "read") fail("the action is none of fio's");
    if (extent.bytes == 0 || extent.offset + extent.bytes < extent.offset)
      fail("the length is not valid");
    if (trace.extents.empty()) file_ = file;
    if (file != file_) fail("it reads a second file, and a trace may have one");
    trace.extents.push_back(extent);
  }

  bool has_times_ = false;
  std::string_view file_;
};

Trace parse_iolog(std::string_view text, const std::string& name) {
  Iolog log;
  for_each_line(text, [&](std::string_view line, std::uint64_t number) {
    line = trim(line);
    try {
      if (!line.empty()) log.add(line);
    } catch (const std::runtime_error& cause) {
      fail("{} line {}: '{}': {}", name, number, excerpt(line), cause.what());
    }
  });
  if (log.trace.extents.empty()) {
    fail("{}: the iolog has no reads, and {} other operations", name, log.trace.skipped);
  }
  return std::move(log.trace);
}

}  // namespace

BlockList Trace::blocks(std::uint64_t block_bytes) const {
  const auto end_of = [&](Extent extent) {
    return ((extent.offset + extent.bytes - 1) / block_bytes) + 1;
  };
  std::uint64_t visits = 0;
  for (const Extent extent : extents) {
    visits += end_of(extent) - (extent.offset / block_bytes);
    if (visits > max_trace_visits) fail("a trace may visit at most {} pages", max_trace_visits);
  }
  BlockList all = numbers;
  all.reserve(visits);
  for (const Extent extent : extents) {
    for (std::uint64_t block = extent.offset / block_bytes; block < end_of(extent); ++block)
      all.push_back(block);
  }
  return all;
}

Trace parse_trace(std::istream& input, const std::string& name) {
  const std::string whole = read_bounded(input, name);
  std::string_view text = whole;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return trim(text).starts_with(iolog_header) ? parse_iolog(text, name) : parse_list(text, name);
}

Trace read_trace(const std::filesystem::path& path) {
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
