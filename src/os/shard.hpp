// Spreads threads over copies of what they all write, so that they seldom want the same cache line.
#pragma once

#include <cstddef>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::os {

inline constexpr std::size_t cache_line_bytes = 64;
inline constexpr std::uint32_t shard_count = 64;

// Fetches a cache line that is about to be written. On x86-64, the compiler's own hint would fetch
// it for reading, and the write would then have to ask the other cores again.
inline void prefetch_for_write(const void* address) noexcept {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Which copy the calling thread should use. Other threads may have the same one.
[[gnu::always_inline]] inline std::uint32_t thread_shard() noexcept {
  return thread_number() % shard_count;
}

}  // namespace pageio::os
