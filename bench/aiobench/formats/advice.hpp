// What `tune` prints.
#pragma once

#include <string>

#include "aiobench/advice/tune.hpp"

namespace aiobench {

std::string format_text(const Experiment& experiment, const Advice& advice);
std::string format_json(const Experiment& experiment, const Advice& advice);

}  // namespace aiobench
