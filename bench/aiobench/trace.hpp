// Block lists that users supply: one number a line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <istream>
#include <string>

#include "aiobench/workload.hpp"

namespace aiobench {

inline constexpr std::uint64_t max_trace_bytes = std::uint64_t{256} << 20;

// Takes a byte-order mark, any line ending, blank lines, # comments, padding, a spreadsheet's
// quotes and empty columns, and one header line. Anything else throws, naming `name` and the line.
BlockList parse_trace(std::istream& input, const std::string& name);

BlockList read_trace(const std::filesystem::path& path);

}  // namespace aiobench
