// The ratios by which pageio is judged.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "peers/trials.hpp"

namespace peers {

// Of the measured figure to the base's. A rate must reach its target; a time must not exceed it.
enum class Ratio : std::uint8_t { rate, time, cpu };

struct TargetRow {
  std::string heading;  // Neighbours with the same one stand together under it.
  std::string name;
  Cost ours{};
  Cost base{};
  Ratio ratio;
  std::optional<double> target{};
};

std::string format_targets(std::span<const TargetRow> rows);

}  // namespace peers
