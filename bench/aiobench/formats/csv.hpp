// Results for spreadsheets: the keys of the JSON, as columns.
#pragma once

#include <span>
#include <string>

#include "aiobench/config/experiment.hpp"
#include "aiobench/results/result.hpp"

namespace aiobench {

std::string format_csv(const Experiment& experiment, std::span<const Result> results);

}  // namespace aiobench
