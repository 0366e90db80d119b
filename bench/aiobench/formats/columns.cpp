#include "aiobench/formats/columns.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace aiobench {

std::string render(std::span<const Column> columns) {
  Cells lines(columns[0].cells.size() + 1);
  for (const Column& column : columns) {
    std::string gap(lines[1].empty() ? 0 : 2, ' ');
    if (column.group) {
      gap = " | ";
      lines[0].resize(lines[1].size(), ' ');
      lines[0] += gap + *column.group;
    }
    const std::size_t width = std::ranges::max(column.cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < column.cells.size(); ++i) {
      lines[i + 1] += column.numeric ? fmt::format("{}{:>{}}", gap, column.cells[i], width)
                                     : fmt::format("{}{:<{}}", gap, column.cells[i], width);
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

std::string render_rows(std::span<const Cells> rows, std::size_t first_numeric) {
  std::vector<Column> columns(rows[0].size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i].numeric = i >= first_numeric && i + 1 < columns.size();
    for (const Cells& row : rows) columns[i].cells.push_back(row.at(i));
  }
  return render(columns);
}

}  // namespace aiobench
