#include "aiobench/results/result_set.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "aiobench/config/parameters.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

double rank_of(const Parameter& parameter, const Config& config) {
  if (parameter.key == "method") {
    return (1000 * static_cast<int>(config.method)) +
           static_cast<int>(config.workers.value_or(999));
  }
  if (parameter.key == "scan") return static_cast<double>(report_rank(*config.workload));
  if (parameter.key == "cache") return static_cast<int>(config.cache);
  const Value value = parameter.value(config);
  if (const auto* count = std::get_if<std::uint64_t>(&value)) return static_cast<double>(*count);
  if (const auto* number = std::get_if<double>(&value)) return *number;
  const bool is_name = std::holds_alternative<std::string_view>(value);
  return is_name ? std::numeric_limits<double>::max() : 0;  // "auto" comes last.
}

}  // namespace

Point::Point(const Config& of, std::uint64_t file_number) : config(of) {
  levels["file"] = {static_cast<double>(file_number), std::to_string(file_number)};
  for (const Parameter& parameter : parameters()) {
    if (parameter.key == "workers") continue;
    levels[parameter.key] = {rank_of(parameter, config), parameter.key == "method"
                                                             ? contender(config)
                                                             : label_of(parameter, config)};
  }
}

std::vector<Level> Point::levels_but(std::span<const std::string_view> keys) const {
  std::vector<Level> others;
  for (const auto& [key, value] : levels) {
    if (std::ranges::count(keys, key) == 0) others.push_back(value);
  }
  return others;
}

std::vector<Level> levels_of(std::span<const Point* const> points, std::string_view key) {
  std::set<Level> levels;
  for (const Point* point : points) levels.insert(point->level(key));
  return {levels.begin(), levels.end()};
}

std::vector<Points> groups_along(const Points& points, std::string_view key) {
  std::map<std::vector<Level>, Points> groups;
  for (const Point* point : points) groups[point->levels_but({&key, 1})].push_back(point);
  const auto values = std::views::values(groups);
  return {values.begin(), values.end()};
}

RankedLevels rank_levels(const Points& points, std::string_view key, std::size_t looks, Per unit) {
  const std::vector<Level> levels = levels_of(points, key);
  const std::vector<Points> groups = groups_along(points, key);
  const auto times_at = [&](const Points& group, std::size_t level) {
    const auto found = std::ranges::find(group, levels[level],
                                         [&](const Point* point) { return point->level(key); });
    std::vector<double> times = found == group.end() ? std::vector<double>() : (*found)->times;
    for (double& time : times) {
      if (unit == Per::byte) time /= static_cast<double>((*found)->config.block_bytes);
      if (unit == Per::visit) time /= (*found)->pages;
    }
    return times;
  };
  const auto times_of = [&](std::size_t a, std::size_t b) {
    std::vector<PairedTimes> shared;
    for (const Points& group : groups) {
      PairedTimes setting{times_at(group, a), times_at(group, b)};
      if (!setting.times.empty() && !setting.base.empty()) shared.push_back(std::move(setting));
    }
    return shared;
  };
  return {levels, rank(levels.size(), looks, times_of)};
}

Points ResultSet::all() const {
  Points each;
  for (const Point& point : points) each.push_back(&point);
  return each;
}

std::vector<Point> points_of(std::span<const Result> results) {
  std::vector<Point> points;
  for (const Result& result : results) {
    if (!result.is_ok()) continue;
    Config config = result.config;
    if (config.method != pageio::Method::worker) config.workers.reset();
    if (config.pool_bytes) config.pool_bytes = result.pool_bytes;
    if (result.pool_bytes == 0) config.pool_bytes.reset();
    Point& point = points.emplace_back(config, result.data.number);
    point.times = result.compared_times();
    point.seconds = spread_of(point.times);
    point.runs = result.runs.size();
    point.pages = static_cast<double>(result.median().pages);
    point.pages_wasted = static_cast<double>(result.median().pages_wasted.value_or(0));
    point.size_bytes = static_cast<double>(result.data.bytes);
    point.spill = result.median().spill.value_or(SpillMetrics());
  }
  return points;
}

}  // namespace aiobench
