// Text in columns, for a terminal.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace aiobench {

using Cells = std::vector<std::string>;

struct Column {
  std::optional<std::string> group{};  // Set where a bar stands to the left, with this title.
  Cells cells{};                       // The heading first.
  bool numeric = false;
};

// The first line has the titles of the groups, and is empty if there are none.
std::string render(std::span<const Column> columns);

// The same from rows, of which the first has the headings. The columns from `first_numeric` up to
// the last but one are numeric.
std::string render_rows(std::span<const Cells> rows, std::size_t first_numeric);

}  // namespace aiobench
