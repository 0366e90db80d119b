#pragma once

#include "aiobench/config/parameters.hpp"

namespace aiobench {

// What a reader needs to know to compare results from two machines.
Json describe_machine();

}  // namespace aiobench
