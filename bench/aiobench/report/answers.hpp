// Each study's answer to its own question.
#pragma once

#include <string>
#include <vector>

#include "aiobench/results/result_set.hpp"

namespace aiobench {

// The first sentence is the answer. Empty unless the results are a study's, with something to
// compare.
std::vector<std::string> answer_of(const ResultSet& results);

}  // namespace aiobench
