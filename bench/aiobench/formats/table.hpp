// Results for people: a row for each scan and cache state, and the methods side by side.
#pragma once

#include <span>
#include <string>

#include "aiobench/config/experiment.hpp"
#include "aiobench/results/result.hpp"

namespace aiobench {

std::string format_table(const Experiment& experiment, std::span<const Result> results);

}  // namespace aiobench
