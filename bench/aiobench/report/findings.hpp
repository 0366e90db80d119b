// What results say, in sentences.
#pragma once

#include <string>
#include <vector>

#include "aiobench/results/result_set.hpp"

namespace aiobench {

inline constexpr const char* answer_title = "Answer";

struct Findings {
  std::string title;
  std::vector<std::string> sentences{};
};

// A study's answer comes first. Then, for each parameter that was swept, its effect on each
// workload.
std::vector<Findings> findings_of(const ResultSet& results);

}  // namespace aiobench
