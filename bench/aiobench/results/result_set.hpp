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

#include "aiobench/results/comparison.hpp"
#include "aiobench/results/miss_curve.hpp"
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
  Point(const Config& of, std::uint64_t file_number);

  // Under "method" is the contender, and there is no "workers". Under "file" is the file's number.
  [[nodiscard]] const Level& level(std::string_view key) const { return levels.at(key); }

  // The same for all points that differ only in `keys`.
  [[nodiscard]] std::vector<Level> levels_but(std::span<const std::string_view> keys) const;

  Config config;
  std::map<std::string_view, Level> levels;
  Spread seconds;             // As Metrics::compared_seconds gives them.
  std::vector<double> times;  // The same for each run in its turn, as far as that is known.
  std::uint64_t runs = 0;
  double pages = 0;  // These two are the median run's, or 0 if that is unknown.
  double pages_wasted = 0;
  double size_bytes = 0;       // Of the data, or 0 if that is unknown.
  std::string digest{};        // Of what the median run saw, or empty.
  std::string trace_digest{};  // Or empty.
  std::vector<std::pair<double, double>> p99_us_by_start{};  // Of its intervals, if it has any.
  SpillMetrics spill{};  // Of the median run, if the workload measures that.
};

using Points = std::vector<const Point*>;

// In order, each once.
std::vector<Level> levels_of(std::span<const Point* const> points, std::string_view key);

// The levels of `key`, ranked on the settings that each two of them share.
struct RankedLevels {
  [[nodiscard]] const Level& best() const { return levels[ranking.best]; }

  std::vector<Level> levels;
  Ranking ranking;
};

// What a time is taken for. Runs of a fixed duration have theirs for an operation already.
enum class Per : std::uint8_t { run, byte, visit, operation };

RankedLevels rank_levels(const Points& points, std::string_view key, std::size_t looks,
                         Per unit = Per::run);

// Those that differ only in `key` stay together.
std::vector<Points> groups_along(const Points& points, std::string_view key);

// Where results came from. It is only shown, so it is mostly text, and empty where it is unknown.
struct Provenance {
  std::string command{};
  std::string study{};
  std::optional<std::uint64_t> size_bytes{};  // The first point's.
  std::string cpu{};
  std::string cpus{};
  std::optional<std::uint64_t> memory_bytes{};
  std::string kernel{};
  std::string version{};
  Conditions conditions{};
};

// The results of one command.
struct ResultSet {
  [[nodiscard]] Points all() const;

  std::string name{};
  Provenance provenance{};
  std::size_t looks = 1;  // As in Correction.
  std::vector<Point> points{};
  std::map<std::string, std::size_t> not_run{};  // How many configurations, for each reason.
  std::optional<MissCurve> curve{};              // From `misses`, which has no points.
};

// Those that ran, with the settings that would be read back from their JSON.
std::vector<Point> points_of(std::span<const Result> results);

}  // namespace aiobench
