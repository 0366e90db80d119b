// Spreads threads over copies of what they all write, so that they seldom want the same cache line.
#pragma once

#include <cstddef>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::os {

inline constexpr std::size_t cache_line_bytes = 64;
inline constexpr std::uint32_t shard_count = 64;

// Which copy the calling thread should use. Other threads may have the same one.
inline std::uint32_t thread_shard() noexcept { return thread_number() % shard_count; }

}  // namespace pageio::os
