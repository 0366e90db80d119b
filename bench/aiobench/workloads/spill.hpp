// The workloads that write records to tapes and read them back.
#pragma once

#include "aiobench/measure/measurement.hpp"

namespace aiobench {

// `data.path` is the folder. Fails if the tape set cannot be opened.
pageio::Result<Measurement> measure_spill(const Config& config, const DataFile& data,
                                          const pageio::IoOptions& io, std::uint64_t seed);

}  // namespace aiobench
