#include "peers/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "aiobench/results/comparison.hpp"

namespace peers {
namespace {

std::string ratio_and_verdict(const TargetRow& row) {
  const auto times_of = [&](const Costs& costs) {
    std::vector<double> times(costs.rounds.size());
    std::ranges::transform(costs.rounds, times.begin(), row.part());
    return times;
  };
  const bool is_rate = row.ratio == Ratio::rate;
  const aiobench::PairedTimes pair{times_of(is_rate ? row.ours : row.base),
                                   times_of(is_rate ? row.base : row.ours)};
  const aiobench::Comparison ratio = aiobench::compare(std::span(&pair, 1), {});
  std::string text = fmt::format("{:>7.2f}x{:>12}", ratio.speed, interval_text(ratio));
  if (!row.target) return text;
  const auto [least, most] = ratio.interval.value_or(aiobench::Comparison::Interval{0, HUGE_VAL});
  const char* verdict = (ratio.speed >= *row.target) == is_rate ? "met" : "MISSED";
  return fmt::format("{}  {} {:.2f}x  {}", text, is_rate ? ">=" : "<=", *row.target,
                     least < *row.target && *row.target < most ? "too close to tell" : verdict);
}

}  // namespace

std::string format_times(const std::string& name, const Costs& costs, const std::string& note) {
  const auto [least, most] = std::ranges::minmax(costs.rounds, {}, &Cost::wall_ns);
  return fmt::format("  {:<44}{:>9.1f} ms +-{:>3.0f}%{:>9.1f} ms of CPU{}\n", name,
                     costs.wall_ns / 1e6, 50 * (most.wall_ns - least.wall_ns) / costs.wall_ns,
                     costs.cpu_ns / 1e6, note);
}

std::string format_targets(std::span<const TargetRow> rows) {
  std::string text = fmt::format("{:<42}{:>13}{:>13}{:>8}{:>12}  target\n", "median ns", "measured",
                                 "base", "ratio", "interval");
  std::string heading;
  for (const TargetRow& row : rows) {
    if (row.heading != heading) text += '\n' + row.heading + '\n';
    heading = row.heading;
    text += fmt::format("  {:<40}{:>13.1f}{:>13.1f}{}\n", row.name, row.ours.*row.part(),
                        row.base.*row.part(), ratio_and_verdict(row));
  }
  return rows.empty() ? "" : text;
}

}  // namespace peers
