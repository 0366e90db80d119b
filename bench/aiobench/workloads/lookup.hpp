// Point reads by coroutines, on the calling thread.
#pragma once

#include "aiobench/measure/measurement.hpp"

namespace aiobench {

// Each client reads its blocks one after another. Sets the digest and the errors of `run`.
void look_up(const pageio::File& file, const Config& config, const AccessPattern& pattern,
             Measurement& run);

}  // namespace aiobench
