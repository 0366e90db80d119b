// The prepared sweeps. Each is only a few sets of flags.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "aiobench/config/sweep.hpp"

namespace aiobench {

struct Study {
  // The flags of each of its parts. It runs all of their configurations.
  [[nodiscard]] std::vector<Sweep> parts(bool is_quick) const;

  std::string_view name;
  std::string_view question;
  std::string_view key;  // The parameter whose values it compares.
  Sweep common;
  // What differs from `common`, in each part.
  std::vector<Sweep> full;
  std::vector<Sweep> quick;
};

std::span<const Study> studies();

// A sequential scan is the same for every dataset and selectivity, and is kept once.
std::vector<Config> without_unused_parameters(std::vector<Config> configs);

}  // namespace aiobench
