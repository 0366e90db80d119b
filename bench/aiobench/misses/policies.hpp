// These count the misses of a trace in a pool that starts empty. Neither reads or writes a page.
#pragma once

#include "aiobench/traces/pages.hpp"

namespace aiobench {

// It runs a real pool, so it follows any change to the library's replacement.
std::uint64_t pageio_misses(const TracePages& pages, std::uint64_t frames);

// PostgreSQL's clock sweep, without the rings that it gives to large scans.
std::uint64_t clock_misses(const TracePages& pages, std::uint64_t frames);

}  // namespace aiobench
