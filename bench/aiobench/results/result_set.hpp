// One file of results, read back.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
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
  // Under "method" is the contender, and there is no "workers".
  [[nodiscard]] const Level& level(std::string_view key) const { return levels.at(key); }

  // The same for all points that differ only in `keys`.
  [[nodiscard]] std::vector<Level> levels_but(std::initializer_list<std::string_view> keys) const;

  Config config;
  std::map<std::string_view, Level> levels;
  Spread seconds;
  const Json* result;
};

using Points = std::vector<const Point*>;

// In order, each once.
std::vector<Level> levels_of(std::span<const Point* const> points, std::string_view key);

class ResultSet {
 public:
  // These throw, naming the file, unless it holds aiobench's results.
  static ResultSet read(const std::filesystem::path& path);
  ResultSet(std::string file_name, Json parsed);

  ResultSet(ResultSet&&) = default;  // A copy's points would refer to the original.

  std::string name;
  Json document;
  std::vector<Point> points;
  std::map<std::string, std::size_t> not_run;  // How many configurations, for each reason.
};

}  // namespace aiobench
