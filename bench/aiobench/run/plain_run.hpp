// What aiobench does without a subcommand.
#pragma once

#include "aiobench/base/errors.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"

namespace aiobench {

// It writes the results, and prints their table unless that would spoil them. A user's empty files
// get no results.
ExitStatus run_experiment(Experiment experiment, Logger& logger);

}  // namespace aiobench
