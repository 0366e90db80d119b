#include "aiobench/formats/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "aiobench/base/units.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/formats/columns.hpp"
#include "aiobench/os/page_cache.hpp"

namespace aiobench {
namespace {

using Row = std::vector<Result>;  // They differ only in method and workers.

// Every row gets the same contenders in the same order. Those that it lacks are `pending`.
std::vector<Row> split_into_rows(std::span<const Result> results) {
  Row blank;
  const auto name = [](const Result& result) { return contender(result.config); };
  for (const Result& result : results) {
    if (std::ranges::count(blank, name(result), name) == 0) blank.push_back({result.config});
  }
  std::vector<Row> rows;
  std::map<std::pair<std::uint64_t, std::vector<Value>>, std::size_t> known;
  for (const Result& result : results) {
    Config common = result.config;
    common.method = {};
    const auto [place, is_new] =
        known.try_emplace({result.data.number, values_of(common)}, rows.size());
    if (is_new) {
      for (Result& cell : rows.emplace_back(blank)) {
        common.method = cell.config.method;
        common.workers = cell.config.workers;
        cell.config = common;
        cell.data = result.data;
      }
    }
    *std::ranges::find(rows[place->second], name(result), name) = result;
  }
  return rows;
}

template <class Cell>
Column make_column(std::string heading, std::span<const Row> rows, bool numeric, Cell cell) {
  Column column{.cells = {std::move(heading)}, .numeric = numeric};
  for (const Row& row : rows) column.cells.push_back(cell(row));
  return column;
}

// The scan, the cache state, and whatever else was swept.
std::vector<Column> parameter_columns(std::span<const Row> rows) {
  std::vector<Column> columns;
  if (rows[0][0].data.number > 0) {
    columns.push_back(
        make_column("file", rows, false, [](const Row& row) { return row[0].data.path.string(); }));
  }
  for (const Parameter& parameter : parameters()) {
    Column column = make_column(flag_of(parameter.key).substr(2), rows, false,
                                [&](const Row& row) { return label_of(parameter, row[0].config); });
    const bool varies = std::ranges::count(column.cells, column.cells[1]) < std::ssize(rows);
    if (varies || parameter.key == "scan" || parameter.key == "cache")
      columns.push_back(std::move(column));
  }
  return columns;
}

std::string milliseconds(const Result& result) {
  const double value = result.seconds().median * 1000;
  return fmt::format("{:.{}f}", value, value < 100 ? 1 + static_cast<int>(value < 1) : 0);
}

std::string spread(const Result& result) {
  if (result.runs.size() < 2) return "-";
  const Spread seconds = spread_of(result.compared_times());
  return fmt::format("{:.0f}", 50 * (seconds.most - seconds.least) / seconds.median);
}

std::string throughput(const Result& result) {
  const auto pages = static_cast<double>(result.median().pages);
  const double bytes = pages * static_cast<double>(result.config.block_bytes);
  return fmt::format("{:.0f}", bytes / 0x1p20 / result.seconds().median);
}

std::string operations_a_second(const Result& result) {
  const std::optional<OperationMetrics>& total = result.median().total;
  return total ? fmt::format("{:.0f}", total->operations_per_second) : "";
}

// Under `asis`, the first to run may fill the page cache for the others.
bool is_fair(const Row& row) {
  if (row[0].config.cache != Cache::asis || row[0].config.direct) return true;
  double least = 1;
  double most = 0;
  for (const Result& result : row) {
    if (!result.is_ok()) continue;
    const std::optional<double> resident = result.median().resident_before;
    if (!resident) return false;
    least = std::min(least, *resident);
    most = std::max(most, *resident);
  }
  return most - least <= residency_tolerance;
}

const Result* sync_in(const Row& row) {
  if (!is_fair(row)) return nullptr;
  const auto found = std::ranges::find_if(row, [](const Result& result) {
    return result.config.method == pageio::Method::sync && result.is_ok();
  });
  return found == row.end() ? nullptr : &*found;
}

void add_contender(std::vector<Column>& columns, std::span<const Row> rows, std::size_t index,
                   std::size_t looks) {
  const auto add = [&](const char* heading, auto figure) {
    columns.push_back(make_column(heading, rows, true, [&](const Row& row) {
      return row[index].is_ok() ? figure(row[index]) : std::string();
    }));
  };
  const auto rows_with = [&](Measures measures) {
    return std::ranges::count(
        rows, measures, [](const Row& row) { return row[0].config.workload->traits.measures; });
  };
  // Where every run has a fixed duration, the rate takes the place of the time.
  const bool only_rates = rows_with(Measures::operations) == std::ssize(rows);
  columns.push_back(
      make_column(only_rates ? "ops/s" : "ms", rows, true, [&](const Row& row) -> std::string {
        if (row[index].is_ok())
          return (only_rates ? operations_a_second : milliseconds)(row[index]);
        return row[index].can_run() ? "" : std::string(name_of(row[index].status));
      }));
  columns.back().group = contender(rows[0][index].config);
  add("+-%", spread);
  if (!only_rates) add("MiB/s", throughput);
  if (!only_rates && rows_with(Measures::operations) > 0) add("ops/s", operations_a_second);
  if (rows_with(Measures::iops) > 0) {
    add("IOPS", [](const Result& result) { return fmt::format("{:.0f}", result.median().iops); });
  }
  if (rows[0][index].config.method == pageio::Method::sync || std::ranges::none_of(rows, sync_in))
    return;
  columns.push_back(make_column("vs sync", rows, true, [&](const Row& row) -> std::string {
    const Result* sync = sync_in(row);
    if (sync == nullptr || !row[index].is_ok()) return {};
    const std::size_t pairs = row.size() * (row.size() - 1) / 2;
    const Comparison against =
        compare(std::array{PairedTimes{row[index].compared_times(), sync->compared_times()}},
                {pairs, looks});
    const char* mark = against.verdict == Comparison::Verdict::same ? "=" : "?";
    return fmt::format("{}{:.2f}x", against.is_different() ? "" : mark, against.speed);
  }));
}

// Those that were not shown to be slower than the best.
std::string fastest(const Row& row, std::size_t looks) {
  if (!is_fair(row)) return "unknown: caches may have differed; use --cache=cold or os";
  Cells names;
  std::vector<std::vector<double>> times;
  for (const Result& result : row) {
    if (!result.is_ok()) continue;
    names.push_back(contender(result.config));
    times.push_back(result.compared_times());
  }
  if (names.size() < 2) return {};
  const Ranking ranking = rank(times, looks);
  Cells left;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (ranking.best_against[i].verdict != Comparison::Verdict::faster) left.push_back(names[i]);
  }
  if (left.size() == names.size()) return ranking.is_decided() ? "the same" : "too noisy";
  return fmt::format("{}", fmt::join(left, ranking.is_decided() ? " = " : " or "));
}

std::string heading_of(std::span<const Result> results) {
  std::set<std::size_t> counts;
  for (const Result& result : results) {
    if (result.is_ok()) counts.insert(result.runs.size());
  }
  if (counts.empty()) return "no run succeeded";
  const std::size_t most = *counts.rbegin();
  const std::string from = counts.size() > 1 ? fmt::format("{} to ", *counts.begin()) : "";
  return (results[0].data.number > 0 ? "" : format_size(results[0].data.bytes) + " of data; ") +
         (most == 1 ? "one run"
                    : fmt::format("median of {}{} runs, +- half their range", from, most));
}

std::string shares_in(const Histogram& histogram) {
  double total = 0;
  for (const auto& [bound, requests] : histogram) total += static_cast<double>(requests);
  Cells shares;
  for (const auto& [bound, requests] : histogram) {
    const double percent = 100 * static_cast<double>(requests) / total;
    if (percent >= 0.5) shares.push_back(fmt::format("{} {:.0f}%", format_size(bound), percent));
  }
  return fmt::format("{}", fmt::join(shares, ", "));
}

std::string describe_spill(const Metrics& run) {
  if (!run.spill) return {};
  const SpillMetrics& spill = *run.spill;
  return fmt::format(
      "  written in {:.0f} ms, read in {:.0f} ms; the file peaked at {}\n"
      "  write sizes:     {}\n"
      "  write distances: {}\n"
      "  read sizes:      {}\n"
      "  read distances:  {}\n",
      1000 * spill.write_seconds, 1000 * spill.read_seconds, format_size(spill.file_peak_bytes),
      shares_in(spill.writes.sizes), shares_in(spill.writes.distances),
      shares_in(spill.reads.sizes), shares_in(spill.reads.distances));
}

std::string describe_intervals(const Metrics& run) {
  if (!run.total) return {};
  static constexpr const char* line = "  {:>9} {:>11} {:>7} {:>9} {:>9} {:>9} {:>9}\n";
  const auto describe = [](const std::string& title, const OperationMetrics& figures) {
    const auto number = [](std::optional<double> value, double factor = 1) {
      return value ? fmt::format("{:.2f}", *value * factor) : "-";
    };
    return fmt::format(line, title, std::llround(figures.operations_per_second),
                       number(figures.hit_ratio, 100), number(figures.operation_p50_us),
                       number(figures.operation_p99_us), number(figures.operation_p999_us),
                       number(figures.operation_max_us));
  };
  std::string text =
      fmt::format(line, "from", "ops/s", "hit %", "p50 us", "p99 us", "p99.9 us", "max us");
  for (const IntervalMetrics& interval : run.intervals)
    text += describe(fmt::format("{:g}s", interval.start_seconds), interval.figures);
  text += describe("total", *run.total);
  if (const std::optional<double> rate = run.checkpoint_bytes_per_second) {
    text += fmt::format("  checkpoints wrote {:.1f} MiB/s while they ran\n", *rate / (1 << 20));
  }
  return text;
}

// What `describe` says of each median run, under the run's settings. Empty if it says nothing.
std::string details_of(std::span<const Row> rows, std::span<const Column> columns,
                       const char* preface, std::string (*describe)(const Metrics&)) {
  std::string text;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const Result& result : rows[i]) {
      if (!result.is_ok()) continue;
      const std::string details = describe(result.median());
      if (details.empty()) continue;
      text += '\n';
      for (const Column& column : columns)
        text += fmt::format("{} {}, ", column.cells[0], column.cells[i + 1]);
      text += contender(result.config) + '\n' + details;
    }
  }
  return text.empty() ? text : fmt::format("\n{}\n{}", preface, text);
}

}  // namespace

std::string format_table(const Experiment& experiment, std::span<const Result> results) {
  const std::vector<Row> rows = split_into_rows(results);
  std::vector<Column> columns = parameter_columns(rows);
  const std::string details =
      details_of(rows, columns,
                 "Sizes and distances are those of the requests that pageio issued, up to each "
                 "power of two.",
                 describe_spill) +
      details_of(rows, columns, "These are the intervals of the run with the median rate.",
                 describe_intervals);
  const std::size_t looks = experiment.looks();
  for (std::size_t index = 0; index < rows[0].size(); ++index)
    add_contender(columns, rows, index, looks);
  std::string legend;
  if (rows[0].size() > 1) {
    columns.push_back(
        make_column("fastest", rows, false, [&](const Row& row) { return fastest(row, looks); }));
    columns.back().group.emplace();
    legend = fmt::format(
        "\n= is the same, within {:.0f}%. ? and \"or\" are too noisy to tell: give more --runs.\n",
        100 * (margin - 1));
  }
  const auto looks_ahead = [](const Result& result) { return result.config.io_concurrency != 0; };
  if (!experiment.trace.empty() && std::ranges::any_of(results, looks_ahead)) {
    legend +=
        "\nThis replay looks ahead, which the traced program could not. --io-concurrency=0 does "
        "not.\n";
  }
  return fmt::format("{}\n\n{}{}{}", heading_of(results), render(columns), legend, details);
}

}  // namespace aiobench
