// Finds good settings for a disk within a budget of time.
#pragma once

#include <span>
#include <string>

#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/timing.hpp"
#include "aiobench/results/spread.hpp"

namespace aiobench {

// The times are those of settings from the cheapest to the dearest. Gives the first whose median is
// within the spread of the fastest.
std::size_t cheapest_near_best(std::span<const Spread> times);

// Returns the advice and its evidence. Of the experiment's configurations, only --like counts.
std::string tune(Experiment experiment, Seconds budget, Logger& logger);

}  // namespace aiobench
