// What works on this machine, and the remedy for what does not.
#pragma once

#include <string>

#include "aiobench/config/experiment.hpp"

namespace aiobench {

// Tries each thing, and leaves nothing behind. Throws only if the experiment's folder does not
// exist.
std::string diagnose(const Experiment& experiment);

}  // namespace aiobench
