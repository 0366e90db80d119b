#pragma once

#include <optional>

#include "aiobench/plan.hpp"

namespace aiobench {

// Gives nothing after it has printed the help or the version. Throws UsageError.
std::optional<Plan> parse_command_line(int argc, const char* const* argv);

}  // namespace aiobench
