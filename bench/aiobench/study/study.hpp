// Runs a study: in shuffled order, saving as it goes.
#pragma once

#include "aiobench/command_line.hpp"
#include "aiobench/console.hpp"
#include "aiobench/errors.hpp"

namespace aiobench {

ExitStatus run_study(const Invocation& invocation, Console& console);

}  // namespace aiobench
