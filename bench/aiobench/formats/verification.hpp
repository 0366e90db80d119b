#pragma once

#include <string>

#include "aiobench/verify/verify.hpp"

namespace aiobench {

// As JSON if the experiment asks for that, and else as text.
std::string format_verification(const Experiment& experiment, const Verification& found);

}  // namespace aiobench
