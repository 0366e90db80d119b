// Writes results in the experiment's format, to its output.
#pragma once

#include "aiobench/config/experiment.hpp"
#include "aiobench/results/result.hpp"

namespace aiobench {

void write_results(const Experiment& experiment, const Results& results);

}  // namespace aiobench
