#include "peers/targets.hpp"

#include <fmt/format.h>

namespace peers {
namespace {

std::string ratio_and_verdict(const TargetRow& row) {
  const bool is_rate = row.ratio == Ratio::rate;
  double ratio = row.ours.cpu_ns / row.base.cpu_ns;
  if (row.ratio == Ratio::time) ratio = row.ours.wall_ns / row.base.wall_ns;
  if (is_rate) ratio = row.base.wall_ns / row.ours.wall_ns;
  if (!row.target) return fmt::format("{:>7.2f}x", ratio);
  const bool is_met = is_rate ? ratio >= *row.target : ratio <= *row.target;
  return fmt::format("{:>7.2f}x  {} {:.2f}x  {}", ratio, is_rate ? ">=" : "<=", *row.target,
                     is_met ? "met" : "MISSED");
}

}  // namespace

std::string format_targets(std::span<const TargetRow> rows) {
  std::string text = fmt::format("{:<28}{:>10}{:>10}{:>10}{:>10}{:>8}  {}\n", "ns an operation",
                                 "measured", "its CPU", "base", "its CPU", "ratio", "target");
  std::string heading;
  for (const TargetRow& row : rows) {
    if (row.heading != heading) text += '\n' + row.heading + '\n';
    heading = row.heading;
    text +=
        fmt::format("  {:<26}{:>10.1f}{:>10.1f}{:>10.1f}{:>10.1f}{}\n", row.name, row.ours.wall_ns,
                    row.ours.cpu_ns, row.base.wall_ns, row.base.cpu_ns, ratio_and_verdict(row));
  }
  return text;
}

}  // namespace peers
