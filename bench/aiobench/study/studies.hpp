// The prepared sweeps. Each is only a set of flags.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "aiobench/config/sweep.hpp"

namespace aiobench {

struct Study {
  [[nodiscard]] Sweep flags(bool is_quick) const;

  std::string_view name;
  std::string_view question;
  Sweep full;
  Sweep quick;  // What differs. An empty value drops the flag.
};

std::span<const Study> studies();

// A sequential scan is the same for every dataset and selectivity, and is kept once.
std::vector<Config> without_unused_parameters(std::vector<Config> configs);

}  // namespace aiobench
