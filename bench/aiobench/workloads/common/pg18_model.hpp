// What --like=pg18 changes in a run. The facts are those of PostgreSQL 18's read_stream.c, and a
// test compares the system calls with a real server's.
#pragma once

#include "aiobench/config/config.hpp"

namespace aiobench::pg18 {

// The limits of io_workers, effective_io_concurrency and io_combine_limit.
inline constexpr std::uint32_t max_workers = 32;
inline constexpr std::uint32_t max_io_concurrency = 1000;
inline constexpr std::uint64_t max_combine_bytes = std::uint64_t{1} << 20;

// For StreamOptions::io_concurrency.
std::uint32_t stream_depth(const Config& config);

// `options`, with the server's choices of who reads, and of when to give advice.
pageio::IoOptions io_options(const Config& config, pageio::IoOptions options);

}  // namespace aiobench::pg18
