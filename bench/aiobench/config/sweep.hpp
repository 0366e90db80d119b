// From lists of values to the configurations that are run.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "aiobench/config/config.hpp"

namespace aiobench {

// For each key, a comma list of values.
using Sweep = std::map<std::string, std::string, std::less<>>;

// Every combination that differs. Without a scan, that is a trace, with its writes if there is a
// key "trace_writes". Throws UsageError.
std::vector<Config> expand(const Sweep& sweep);

// Keeps the first of each.
std::vector<Config> without_repeats(std::vector<Config> configs);

}  // namespace aiobench
