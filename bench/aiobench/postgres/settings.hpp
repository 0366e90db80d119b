// A configuration in PostgreSQL's words.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "aiobench/config/config.hpp"

namespace aiobench {

struct PostgresSetting {
  friend bool operator==(const PostgresSetting&, const PostgresSetting&) = default;

  std::string name;
  std::string value;
  bool needs_restart = false;  // Else a reload is enough.
};

// Always the same settings, in the same order. io_max_combine_limit caps io_combine_limit, and is
// 128kB unless it is set. `for_workers` is the name that the server has for their number.
inline std::vector<PostgresSetting> postgres_settings_of(const Config& config,
                                                         const std::string& for_workers) {
  const std::uint64_t combine_kib = config.combine_limit_bytes >> 10;
  return {{"io_method", std::string(to_string(config.method)), /*needs_restart=*/true},
          {for_workers, std::to_string(config.workers.value_or(3))},
          {"effective_io_concurrency", std::to_string(queue_depth(config))},
          {"io_combine_limit", fmt::format("{}kB", combine_kib)},
          {"io_max_combine_limit", fmt::format("{}kB", std::max<std::uint64_t>(combine_kib, 128)),
           /*needs_restart=*/true}};
}

}  // namespace aiobench
