// Look-ups that one thread awaits through the C API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "peers/trials.hpp"

namespace peers {

// Reads each block directly and verifies it, `depth` at a time, in a new pool with room for them
// all. The cost is for one of them.
Cost time_c_lookups(const std::filesystem::path& path, std::span<const std::uint64_t> blocks,
                    std::uint32_t block_bytes, std::size_t depth);

}  // namespace peers
