// Cuts results into small multiples: which parameter goes along the axis, which makes the series,
// and which make a chart each.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "aiobench/report/chart.hpp"
#include "aiobench/results/result_set.hpp"

namespace aiobench {

// One chart for each file that has these settings, all on one scale.
struct Panel {
  std::string caption;
  std::vector<Chart> charts{};
  std::vector<std::string> files{};  // For each chart.
  Cache cache = Cache::cold;
};

struct Section {
  std::string title;
  std::vector<Panel> panels{};
};

// One for each workload.
std::vector<Section> sections_of(std::span<const ResultSet> sets);

}  // namespace aiobench
