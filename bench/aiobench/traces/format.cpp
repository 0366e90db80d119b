#include "aiobench/traces/format.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"

namespace aiobench {

void TraceBuilder::check_room() const {
  if (trace.numbers.size() + trace.requests.size() == max_trace_visits)
    fail("a trace may visit at most {} pages", max_trace_visits);
}

void TraceBuilder::add(std::string_view file, Operation operation, std::uint64_t offset,
                       std::uint64_t bytes) {
  const bool is_write = operation == Operation::write && bytes > 0;
  trace.writes += is_write ? 1 : 0;
  if (bytes == 0 || operation == Operation::other || (is_write && !options.keeps_writes)) {
    skip();
    return;
  }
  if (offset + bytes < offset || bytes > std::numeric_limits<std::uint32_t>::max())
    fail("the length is not valid: a request has at most 4GiB, and ends before 16EiB");
  check_room();
  auto known = files_.find(file);
  if (known == files_.end()) {
    known = files_.emplace(file, files_.size()).first;
    trace.file_names.emplace_back(file);
  }
  trace.files = files_.size();
  trace.requests.push_back({.offset = offset,
                            .bytes = static_cast<std::uint32_t>(bytes),
                            .file = known->second & 0x7FFF'FFFF,
                            .is_write = is_write});
}

void TraceBuilder::add_block(std::uint64_t block) {
  check_room();
  trace.numbers.push_back(block);
}

void TraceBuilder::add_caveat(std::string_view caveat) {
  if (std::ranges::count(trace.caveats, caveat) == 0) trace.caveats.emplace_back(caveat);
}

std::string_view take_first_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trim(line.substr(word.size()));
  return word;
}

std::string_view take_last_word(std::string_view& line) {
  const std::string_view word = line.substr(line.find_last_of(" \t") + 1);
  line = trim(line.substr(0, line.size() - word.size()));
  return word;
}

std::uint64_t number_in(std::string_view text, std::string_view what, std::uint64_t unit) {
  const std::optional<std::uint64_t> number = parse_count(text);
  if (!number) fail("the {}, '{}', is not a whole number from 0", what, excerpt(text));
  if (*number > std::numeric_limits<std::uint64_t>::max() / unit) fail("the {} is too large", what);
  return *number * unit;
}

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool has_digit(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return std::isdigit(c) != 0; });
}

bool is_decoration(std::string_view line) {
  return (line.starts_with("--") && line.find_first_not_of("-+|") == std::string_view::npos) ||
         (line.starts_with('(') && (line.ends_with(" rows)") || line.ends_with(" row)")));
}

bool is_comment(std::string_view line) {
  constexpr std::array<std::string_view, 7> errors{"#N/A",   "#REF!", "#VALUE!", "#DIV/0!",
                                                   "#NAME?", "#NUM!", "#NULL!"};
  return line.starts_with('#') &&
         std::ranges::count(errors, line.substr(0, line.find_first_of("\t,;"))) == 0;
}

std::string excerpt(std::string_view text) {
  std::size_t end = 40;
  while (end < std::min<std::size_t>(text.size(), 43) && (text[end] & 0xC0) == 0x80)
    ++end;  // In a character.
  std::string shown(text.substr(0, end));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

}  // namespace aiobench
