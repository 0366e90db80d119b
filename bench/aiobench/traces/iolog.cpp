// fio's iologs, of versions 2 and 3. A line is "[TIME] FILE ACTION [OFFSET LENGTH]". It is read
// from the right, because fio does not quote a name with spaces.
#include <algorithm>
#include <array>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/traces/format.hpp"

namespace aiobench {
namespace {

constexpr std::string_view iolog_header = "fio version ";

Operation operation_of_fio(std::string_view action) {
  constexpr std::array others{"trim", "sync", "datasync", "sync_file_range", "wait"};
  if (action == "read") return Operation::read;
  if (action == "write") return Operation::write;
  if (std::ranges::count(others, action) == 0) fail("the action is none of fio's");
  return Operation::other;
}

}  // namespace

LineReader iolog_reader(Head head, TraceBuilder& builder) {
  if (head.empty() || !head[0].starts_with(iolog_header)) return {};
  builder.trace.format = "an iolog of fio's";
  return [&builder, has_times = false](std::string_view line) mutable {
    if (line.starts_with(iolog_header)) {  // fio appends each run to an old log.
      has_times = line == "fio version 3 iolog";
      if (!has_times && line != "fio version 2 iolog") fail("only versions 2 and 3 can be read");
      return;
    }
    if (has_times && !parse_count(take_first_word(line)))
      fail("a line of version 3 begins with a time");
    const std::string_view last = take_last_word(line);
    if (last == "add" || last == "open" || last == "close") return;
    const auto bytes = parse_count(last);
    const auto offset = parse_count(take_last_word(line));
    const std::string_view action = take_last_word(line);
    if (!bytes || !offset || line.empty())
      fail("expected a file, an action, an offset and a length");
    builder.add(line, operation_of_fio(action), *offset, *bytes);
  };
}

}  // namespace aiobench
