#include "peers/sqlite/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "aiobench/base/units.hpp"
#include "peers/report.hpp"

namespace peers::sqlite {
namespace {

const Figure* better_stock(const Figures& figures) {
  const Figure* best = nullptr;
  for (const Figure& figure : figures.each) {
    if (figure.contender->role != Role::stock) continue;
    if (best == nullptr || figure.costs.wall_ns < best->costs.wall_ns) best = &figure;
  }
  return best;
}

}  // namespace

std::string format_medians(const Figures& figures) {
  std::string text = fmt::format("{}, {}: {}; {} operations, {}\n", figures.workload->name,
                                 figures.database, figures.workload->meaning, figures.operations,
                                 aiobench::format_count(figures.rounds, "round"));
  for (const Figure& figure : figures.each) {
    text += format_times(
        std::string(figure.contender->name), figure.costs,
        figure.bytes_read ? fmt::format("{:>7} MiB read", *figure.bytes_read >> 20) : "");
  }
  return text;
}

std::string format_verdicts(std::span<const Figures> all) {
  std::vector<TargetRow> rows;
  for (const Contender& contender : contenders) {
    if (contender.role != Role::judged) continue;
    for (const Figures& figures : all) {
      const auto ours = std::ranges::find(figures.each, &contender, &Figure::contender);
      const Figure* base = better_stock(figures);
      if (ours == figures.each.end() || base == nullptr) continue;
      rows.push_back({fmt::format("{}, against the better stock SQLite", contender.meaning),
                      fmt::format("{}, {} ({})", figures.workload->name, figures.database,
                                  base->contender->name),
                      ours->costs, base->costs, Ratio::rate, figures.target});
    }
  }
  return format_targets(rows);
}

}  // namespace peers::sqlite
