// Traces that users supply: one block number a line, or one of fio's iologs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <istream>
#include <string>
#include <vector>

#include "aiobench/workloads/common/access_pattern.hpp"

namespace aiobench {

inline constexpr std::uint64_t max_trace_bytes = std::uint64_t{256} << 20;

inline constexpr std::uint64_t max_trace_visits = max_trace_bytes / 2;

struct Trace {
  struct Extent {
    std::uint64_t offset;
    std::uint64_t bytes;
  };

  // An extent gives every page that it touches. Throws past max_trace_visits.
  [[nodiscard]] BlockList blocks(std::uint64_t block_bytes) const;

  BlockList numbers{};            // Of a list.
  std::vector<Extent> extents{};  // The reads of an iolog.
  std::uint64_t skipped = 0;      // Its writes, trims, syncs and waits.
};

// A list may have a byte-order mark, any line ending, blank lines, # comments, padding, a
// spreadsheet's quotes and empty columns, and one header line. Anything else throws, naming `name`
// and the line.
Trace parse_trace(std::istream& input, const std::string& name);

Trace read_trace(const std::filesystem::path& path);

}  // namespace aiobench
