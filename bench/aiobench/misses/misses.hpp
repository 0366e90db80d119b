// How large a pool a trace needs.
#pragma once

#include <variant>
#include <vector>

#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/results/miss_curve.hpp"

namespace aiobench {

// In bytes, or as a share of the working set.
using PoolSize = std::variant<std::uint64_t, double>;

// Of the experiment, it takes the trace and the first configuration's size of page.
MissCurve count_misses(const Experiment& experiment, std::span<const PoolSize> sizes,
                       Logger& logger);

}  // namespace aiobench
