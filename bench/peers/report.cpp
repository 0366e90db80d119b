#include "peers/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace peers {
namespace {

std::vector<double> sorted_milliseconds(const Contender& contender, std::size_t task) {
  std::vector<double> times;
  times.reserve(contender.rounds.size());
  for (const Times& round : contender.rounds) times.push_back(round[task].count() * 1000);
  std::ranges::sort(times);
  return times;
}

// Gives, for a task, the lowest median of those that are `chosen`.
template <class Chosen>
auto best(std::span<const Contender> contenders, Chosen chosen) {
  return [=](std::size_t task) {
    double lowest = std::numeric_limits<double>::infinity();
    for (const Contender& contender : contenders) {
      if (!chosen(contender)) continue;
      lowest = std::min(lowest, sorted_milliseconds(contender, task)[contender.rounds.size() / 2]);
    }
    return lowest;
  };
}

}  // namespace

std::string format_report(std::span<const Contender> contenders,
                          std::span<const char* const> tasks) {
  const auto line = [&](const std::string& title, auto cell) {
    std::string cells = fmt::format("{:<44}", title);
    for (std::size_t task = 0; task < tasks.size(); ++task)
      cells += fmt::format("{:>14}", cell(task));
    return cells + '\n';
  };
  std::string text =
      line("median ms, +- half the range", [&](std::size_t task) { return tasks[task]; });
  for (const Contender& contender : contenders) {
    text += line(contender.name, [&](std::size_t task) {
      const std::vector<double> times = sorted_milliseconds(contender, task);
      const double median = times[times.size() / 2];
      return fmt::format("{:.0f} +-{:>3.0f}%", median,
                         50 * (times.back() - times.front()) / median);
    });
  }

  const auto best_of = [&](Family family, Family other) {
    return best(contenders,
                [=](const Contender& c) { return c.family == family || c.family == other; });
  };
  const auto defaults_of = [&](Family family) {
    return best(contenders, [=](const Contender& c) { return c.family == family && c.is_default; });
  };
  const auto compare = [&](const std::string& title, auto ours, auto theirs) {
    if (std::isinf(theirs(0))) return;  // They did not take part.
    text += line(
        title, [&](std::size_t task) { return fmt::format("{:.2f}x", theirs(task) / ours(task)); });
  };
  const auto pageio_best = best_of(Family::pageio, Family::pageio_direct);
  text += "\npageio's speed, as a multiple\n";
  compare("its best, of PostgreSQL's best", pageio_best,
          best_of(Family::postgres, Family::postgres));
  compare("its defaults, of PostgreSQL's best", defaults_of(Family::pageio),
          best_of(Family::postgres, Family::postgres));
  compare("its defaults, of PostgreSQL's defaults", defaults_of(Family::pageio),
          defaults_of(Family::postgres));
  compare("its best direct, of fio's best", best_of(Family::pageio_direct, Family::pageio_direct),
          best_of(Family::fio, Family::fio));
  compare("its best, of the best plain loop", pageio_best, best_of(Family::plain, Family::plain));
  return text;
}

}  // namespace peers
