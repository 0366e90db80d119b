// The report of every comparison: the contenders' times, and the ratios by which pageio is judged.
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
  [[nodiscard]] double Cost::* part() const {
    return ratio == Ratio::cpu ? &Cost::cpu_ns : &Cost::wall_ns;
  }

  std::string heading;  // Neighbours with the same one stand together under it.
  std::string name;
  Costs ours{};
  Costs base{};
  Ratio ratio;
  std::optional<double> target{};
};

// A row of times, in milliseconds.
std::string format_times(const std::string& name, const Costs& costs, const std::string& note = {});

// The ratios and their intervals follow aiobench's rule. A target that lies within its row's
// interval is neither met nor missed.
std::string format_targets(std::span<const TargetRow> rows);

}  // namespace peers
