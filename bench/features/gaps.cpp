#include "features/gaps.hpp"

#include <fmt/ostream.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace features {

// A row's median follows its repetitions, if it has several.
void GapReporter::ReportRuns(const std::vector<Run>& runs) {
  ConsoleReporter::ReportRuns(runs);
  for (const Run& run : runs) {
    const std::string& name = run.run_name.function_name;
    has_failure_ |= run.iterations == 0;
    if (run.iterations > 0 &&
        (run.run_type == Run::RT_Iteration || run.aggregate_name == "median")) {
      seconds_[name.substr(0, name.rfind('/'))][name.substr(name.rfind('/') + 1)] =
          run.real_accumulated_time / static_cast<double>(run.iterations);
    }
  }
}

void GapReporter::Finalize() {
  std::multimap<double, std::string, std::greater<>> lines;
  for (auto& [name, of] : seconds_) {
    if (!of.contains("cpp")) continue;
    const auto cell = [](double value, int digits) {
      return value > 0 && std::isfinite(value) ? fmt::format("{:.{}f}", value, digits) : "-";
    };
    const double gap = of["floor"] > 0 ? of["cpp"] / of["floor"] : 0;
    lines.emplace(
        gap, fmt::format("{:<36}{:>14}{:>14}{:>11}{:>8}{:>11}\n", name, cell(1e6 * of["floor"], 3),
                         cell(1e6 * of["cpp"], 3), cell(gap, 2), cell(of["c"] / of["cpp"], 2),
                         cell(of["asio"] / of["cpp"], 2)));
  }
  if (lines.empty()) return;
  fmt::print(GetOutputStream(), "\n{:<36}{:>14}{:>14}{:>11}{:>8}{:>11}\n", "A turn of", "floor, us",
             "C++, us", "C++/floor", "C/C++", "Asio/C++");
  for (const auto& [gap, line] : lines) GetOutputStream() << line;
}

}  // namespace features
