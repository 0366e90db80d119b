#pragma once

#include <string>
#include <vector>

#include "aiobench/config/experiment.hpp"
#include "aiobench/results/miss_curve.hpp"

namespace aiobench {

// How large the pool should be, and why.
std::vector<std::string> answer_of(const MissCurve& curve);

// As JSON if the experiment asks for that, and else as text.
std::string format_curve(const Experiment& experiment, const MissCurve& curve);

}  // namespace aiobench
