// Runs a study: in shuffled order, saving as it goes.
#pragma once

#include "aiobench/base/errors.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/cli/command_line.hpp"

namespace aiobench {

ExitStatus run_study(const Invocation& invocation, Logger& logger);

}  // namespace aiobench
