#include "aiobench/results/result_set.hpp"

#include <algorithm>
#include <limits>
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

Point::Point(const Config& of, Spread times) : config(of), seconds(times) {
  for (const Parameter& parameter : parameters()) {
    if (parameter.key == "workers") continue;
    levels[parameter.key] = {rank_of(parameter, config), parameter.key == "method"
                                                             ? contender(config)
                                                             : label_of(parameter, config)};
  }
}

std::vector<Level> Point::levels_but(std::initializer_list<std::string_view> keys) const {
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

std::vector<Point> points_of(std::span<const Result> results) {
  std::vector<Point> points;
  for (const Result& result : results) {
    if (!result.is_ok()) continue;
    Config config = result.config;
    if (config.method != pageio::Method::worker) config.workers.reset();
    if (config.pool_bytes) config.pool_bytes = result.pool_bytes;
    if (result.pool_bytes == 0) config.pool_bytes.reset();
    Point& point = points.emplace_back(config, result.compared_seconds());
    point.size_bytes = static_cast<double>(result.data.bytes);
    point.spill = result.median().spill.value_or(SpillMetrics());
  }
  return points;
}

}  // namespace aiobench
