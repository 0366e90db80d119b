#include "peers/threads/comparison.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <thread>

#include "peers/threads/mixed.hpp"
#include "peers/threads/rows.hpp"

namespace peers {

void compare_threads(const ThreadSettings& settings) {
  aiobench::Logger logger;
  const Bench bench{settings, logger};
  std::vector<TargetRow> rows = time_hits(bench);
  for (TargetRow& row : time_misses(bench)) rows.push_back(std::move(row));
  fmt::print("Pages of 4 KiB, {} CPUs, medians of {} alternating rounds\n\n{}",
             std::thread::hardware_concurrency(), settings.rounds, format_targets(rows));
  (void)std::fflush(stdout);
  fmt::print("\n{}", compare_mixed_loads(bench));
}

}  // namespace peers
