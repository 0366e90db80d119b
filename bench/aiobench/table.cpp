#include "aiobench/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "aiobench/page_cache.hpp"
#include "aiobench/settings.hpp"
#include "aiobench/units.hpp"

namespace aiobench {
namespace {

using Cells = std::vector<std::string>;
using Row = std::span<const Outcome>;  // They differ only in method and workers.

// Times that differ by less are a tie even without a spread to go by.
constexpr double min_real_difference = 1.03;

struct Column {
  std::optional<std::string> group{};  // Set where a bar stands to the left, with this title.
  Cells cells{};                       // The heading first.
  bool numeric = false;
};

bool is_ok(const Outcome& outcome) { return outcome.status == Outcome::Status::ok; }

std::string contender(const Outcome& outcome) {
  const Config& config = outcome.config;
  if (config.method != pageio::Method::worker || !config.workers) return label_of("method", config);
  return fmt::format("{} worker{}", *config.workers, *config.workers == 1 ? "" : "s");
}

// Method and workers vary fastest, so every row has the same contenders in the same order.
std::vector<Row> split_into_rows(std::span<const Outcome> outcomes) {
  std::size_t width = 1;
  while (width < outcomes.size() && contender(outcomes[width]) != contender(outcomes[0])) ++width;
  std::vector<Row> rows;
  for (std::size_t at = 0; at < outcomes.size(); at += width)
    rows.push_back(outcomes.subspan(at, width));
  return rows;
}

template <class Cell>
Column make_column(std::string heading, std::span<const Row> rows, bool numeric, Cell cell) {
  Column column{.cells = {std::move(heading)}, .numeric = numeric};
  for (const Row& row : rows) column.cells.push_back(cell(row));
  return column;
}

// The scan, the cache state, and whatever else was swept.
std::vector<Column> setting_columns(std::span<const Row> rows) {
  std::vector<Column> columns;
  for (const Setting& setting : settings()) {
    Column column = make_column(flag_of(setting.key).substr(2), rows, false,
                                [&](Row row) { return label_of(setting, row[0].config); });
    const bool varies = std::ranges::count(column.cells, column.cells[1]) < std::ssize(rows);
    if (varies || setting.key == "scan" || setting.key == "cache")
      columns.push_back(std::move(column));
  }
  return columns;
}

std::string milliseconds(const Outcome& outcome) {
  const double value = outcome.median().wall.count() * 1000;
  return fmt::format("{:.{}f}", value, value < 100 ? 1 + static_cast<int>(value < 1) : 0);
}

std::string spread(const Outcome& outcome) {
  if (outcome.runs.size() < 2) return "-";
  const Seconds range = outcome.runs.back().wall - outcome.runs.front().wall;
  return fmt::format("{:.0f}", 50 * range / outcome.median().wall);
}

std::string throughput(const Outcome& outcome) {
  const Measurement& run = outcome.median();
  const auto bytes = static_cast<double>((run.hits + run.misses) * outcome.config.block_bytes);
  return fmt::format("{:.0f}", bytes / 0x1p20 / run.wall.count());
}

// Under `asis`, the first to run may fill the page cache for the others.
bool is_fair(Row row) {
  if (row[0].config.cache != Cache::asis || row[0].config.direct) return true;
  double least = 1;
  double most = 0;
  for (const Outcome& outcome : row) {
    if (!is_ok(outcome)) continue;
    least = std::min(least, outcome.median().resident_before.value_or(0));
    most = std::max(most, outcome.median().resident_before.value_or(1));
  }
  return most - least <= residency_tolerance;
}

const Outcome* sync_in(Row row) {
  if (!is_fair(row)) return nullptr;
  const auto found = std::ranges::find_if(row, [](const Outcome& outcome) {
    return outcome.config.method == pageio::Method::sync && is_ok(outcome);
  });
  return found == row.end() ? nullptr : &*found;
}

void add_contender(std::vector<Column>& columns, std::span<const Row> rows, std::size_t index) {
  const auto add = [&](const char* heading, auto figure) {
    columns.push_back(make_column(heading, rows, true, [&](Row row) {
      return is_ok(row[index]) ? figure(row[index]) : std::string();
    }));
  };
  columns.push_back(make_column("ms", rows, true, [&](Row row) -> std::string {
    if (is_ok(row[index])) return milliseconds(row[index]);
    return row[index].status == Outcome::Status::skipped ? "skipped" : "failed";
  }));
  columns.back().group = contender(rows[0][index]);
  add("+-%", spread);
  add("MiB/s", throughput);
  if (rows[0][index].config.method == pageio::Method::sync || std::ranges::none_of(rows, sync_in))
    return;
  columns.push_back(make_column("vs sync", rows, true, [&](Row row) -> std::string {
    const Outcome* sync = sync_in(row);
    if (sync == nullptr || !is_ok(row[index])) return {};
    return fmt::format("{:.2f}x", sync->median().wall / row[index].median().wall);
  }));
}

// The best, and those whose runs overlap its own.
std::string fastest(Row row) {
  if (!is_fair(row)) return "unknown: caches may have differed; use --cache=cold or os";
  std::vector<const Outcome*> ran;
  for (const Outcome& outcome : row) {
    if (is_ok(outcome)) ran.push_back(&outcome);
  }
  std::ranges::sort(ran, {}, [](const Outcome* outcome) { return outcome->median().wall; });
  Cells names;
  for (const Outcome* outcome : ran) {
    if (outcome->runs.front().wall <= ran[0]->runs.back().wall ||
        outcome->median().wall <= min_real_difference * ran[0]->median().wall) {
      names.push_back(contender(*outcome));
    }
  }
  if (names.size() > 1 && names.size() == ran.size()) return "tie";
  return fmt::format("{}", fmt::join(names, ", "));
}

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

}  // namespace

std::string format_table(const Plan& plan, std::span<const Outcome> outcomes) {
  const std::vector<Row> rows = split_into_rows(outcomes);
  std::vector<Column> columns = setting_columns(rows);
  for (std::size_t index = 0; index < rows[0].size(); ++index) add_contender(columns, rows, index);
  if (rows[0].size() > 1) {
    columns.push_back(make_column("fastest", rows, false, fastest));
    columns.back().group.emplace();
  }

  const std::string runs =
      plan.runs == 1 ? "one run" : fmt::format("median of {} runs, +- half their range", plan.runs);
  return fmt::format("{} of data; {}\n\n{}", format_size(outcomes[0].data.bytes), runs,
                     render(columns));
}

}  // namespace aiobench
