// The ratios by which the pool's hits and misses are judged.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "peers/threads/bench.hpp"

namespace peers {

// Of the measured figure to the base's. A rate must reach its target; a time must not exceed it.
enum class Ratio : std::uint8_t { rate, time, cpu };

struct TargetRow {
  std::string heading;  // Neighbours with the same one stand together under it.
  std::string name;
  Cost ours;
  Cost base;
  Ratio ratio;
  std::optional<double> target{};
};

std::vector<TargetRow> time_hits(const Bench& bench);

// Logs the methods and the kinds of I/O that this machine lacks, and leaves out their rows.
std::vector<TargetRow> time_misses(const Bench& bench);

std::string format_targets(std::span<const TargetRow> rows);

}  // namespace peers
