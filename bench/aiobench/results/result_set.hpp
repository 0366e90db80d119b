// Results in the form in which they are compared: each a point in the space of parameters.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "aiobench/results/result.hpp"

namespace aiobench {

// A parameter's value. Labels are made from parsed values, so they hold no text from the file.
struct Level {
  friend auto operator<=>(const Level&, const Level&) = default;

  double rank = 0;  // For sorting.
  std::string label;
};

// A configuration that ran.
struct Point {
  Point(const Config& of, Spread times);

  // Under "method" is the contender, and there is no "workers".
  [[nodiscard]] const Level& level(std::string_view key) const { return levels.at(key); }

  // The same for all points that differ only in `keys`.
  [[nodiscard]] std::vector<Level> levels_but(std::initializer_list<std::string_view> keys) const;

  Config config;
  std::map<std::string_view, Level> levels;
  Spread seconds;         // As Metrics::compared_seconds gives them.
  double size_bytes = 0;  // Of the data, or 0 if that is unknown.
  SpillMetrics spill{};   // Of the median run, if the workload measures that.
};

using Points = std::vector<const Point*>;

// In order, each once.
std::vector<Level> levels_of(std::span<const Point* const> points, std::string_view key);

// Where results came from. It is only shown, so it is mostly text, and empty where it is unknown.
struct Provenance {
  std::string command{};
  std::string study{};
  std::optional<std::uint64_t> size_bytes{};  // This and `runs` are the first point's.
  std::string runs{};
  std::string cpu{};
  std::string cpus{};
  std::optional<std::uint64_t> memory_bytes{};
  std::string kernel{};
  std::string version{};
};

// The results of one command.
struct ResultSet {
  std::string name{};
  Provenance provenance{};
  std::vector<Point> points{};
  std::map<std::string, std::size_t> not_run{};  // How many configurations, for each reason.
};

// Those that ran, with the settings that would be read back from their JSON.
std::vector<Point> points_of(std::span<const Result> results);

}  // namespace aiobench
