// What results say, in sentences. A difference inside the spread is called a tie.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "aiobench/results/result_set.hpp"

namespace aiobench {

struct Findings {
  std::string title;
  std::vector<std::string> sentences{};
};

// For each parameter that was swept, its effect on each workload.
std::vector<Findings> findings_of(const ResultSet& results);

// Each later set against the first, on the configurations that they share.
Findings compare_sets(std::span<const ResultSet> sets);

}  // namespace aiobench
