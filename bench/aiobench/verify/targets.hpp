// Finds the files that `verify` is to read.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "aiobench/base/logger.hpp"
#include "aiobench/config/config.hpp"
#include "aiobench/postgres/data_directory.hpp"

namespace aiobench {

struct Target {
  std::string path;  // A std::filesystem::path would take several times the memory.
  std::uint64_t page_bytes = 0;
  std::uint64_t segment_pages = 0;  // 0 outside a cluster.
  std::optional<LsnRange> replayed{};
  std::uint64_t bytes = 0;
};

struct Targets {
  std::vector<Target> files;
  std::vector<std::string> problems;  // Why these are not all, or cannot be trusted.
};

// A path is a cluster, any other folder, or a file. A cluster gives its own size of page.
Targets find_targets(std::span<const std::filesystem::path> paths, const Config& config,
                     std::optional<std::uint64_t> filenode, Logger& logger);

}  // namespace aiobench
