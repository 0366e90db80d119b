// The workloads that measure the device: unmerged requests, kept at a fixed depth.
#pragma once

#include "aiobench/measure/measurement.hpp"

namespace aiobench {

// It overwrites `data`, unless it only reads. Fails if the method or the file cannot be opened.
pageio::Result<Measurement> measure_raw(const Config& config, const DataFile& data,
                                        const pageio::IoOptions& io, std::uint64_t seed);

}  // namespace aiobench
