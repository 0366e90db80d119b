// What the pool costs an engine with many threads, beside the same work done without it.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>

namespace peers {

struct ThreadSettings {
  std::filesystem::path directory;
  std::uint64_t file_bytes = 0;  // For misses. Hits and the mixed load get a quarter as much.
  unsigned rounds = 0;
  std::chrono::nanoseconds duration = std::chrono::milliseconds(300);  // Of each timing.
  double write_ratio = 0.1;
  double skew = 0.99;
};

// Prints each table as soon as it is measured. Its files have no names, so none is left behind.
void compare_threads(const ThreadSettings& settings);

}  // namespace peers
