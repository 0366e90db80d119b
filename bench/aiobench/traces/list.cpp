// A list of block numbers, one on each line. It may have # comments, a spreadsheet's quotes and
// empty columns, and one header line.
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/traces/format.hpp"

namespace aiobench {
namespace {

// The line without its comment and padding. A spreadsheet's error value is no comment.
std::string_view field_of(std::string_view line) {
  constexpr std::string_view padding = " \t\",;";
  line = trim(line, padding);
  if (line.starts_with('#') && !is_comment(line)) return line;
  line = trim(line.substr(0, line.find('#')), padding);
  return line.substr(0, line.size() - (line.ends_with(".0") ? 2 : 0));  // As pandas writes it.
}

// A word such as "block". With a digit in it, it might be a mistyped number.
bool is_header(std::string_view field) { return !field.starts_with('#') && !has_digit(field); }

}  // namespace

LineReader list_reader(TraceBuilder& builder) {
  const std::optional<std::uint64_t> unit = builder.options.unit_bytes;
  if (unit) builder.trace.format = "a list of offsets";
  return [&builder, unit, at_start = true](std::string_view line) mutable {
    const std::optional<std::uint64_t> bare = parse_count(line);
    const std::string_view field = bare ? line : field_of(line);
    if (field.empty() || (!bare && is_decoration(line)) ||
        (std::exchange(at_start, false) && is_header(field)))
      return;
    const std::optional<std::uint64_t> block = bare ? bare : parse_count(field);
    if (!block) {
      fail(
          "'{}' is not a block number: put one whole number from 0 on each line, put # before a "
          "title, or name the columns with --trace-columns=offset=N,size=N,op=N",
          excerpt(field));
    }
    if (unit) {
      builder.add({}, Operation::read, number_in(field, "offset", *unit), *unit);
    } else {
      builder.add_block(*block);
    }
  };
}

}  // namespace aiobench
