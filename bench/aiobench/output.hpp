// Results for programs.
#pragma once

#include <span>
#include <string>

#include "aiobench/runner.hpp"

namespace aiobench {

std::string format_json(const Plan& plan, std::span<const Outcome> outcomes);
std::string format_csv(const Plan& plan, std::span<const Outcome> outcomes);

}  // namespace aiobench
