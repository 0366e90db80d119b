#include "aiobench/results/result_set.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <set>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/formats/write.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

constexpr std::uint64_t max_results_bytes = std::uint64_t{256} << 20;

double rank_of(const Parameter& parameter, const Config& config) {
  if (parameter.key == "method") {
    return (1000 * static_cast<int>(config.method)) +
           static_cast<int>(config.workers.value_or(999));
  }
  if (parameter.key == "scan") return static_cast<double>(report_rank(*config.workload));
  if (parameter.key == "cache") return static_cast<int>(config.cache);
  const Json value = parameter.value(config);
  if (value.is_number()) return value;
  return value.is_string() ? std::numeric_limits<double>::max() : 0;  // "auto" comes last.
}

void check_spill_figures(const Json& result) {
  const auto check_number = [](const Json& figure) {
    if (!figure.is_number() || figure < 0 || figure > 1e18)
      fail("a figure of its spill is not valid");
  };
  check_number(result.at("read_seconds"));
  for (const char* key : {"issued_read_sizes", "issued_read_distances", "issued_write_sizes",
                          "issued_write_distances"}) {
    for (const Json& bucket : result.at(key)) {
      check_number(bucket.at("up_to_bytes"));
      check_number(bucket.at("requests"));
    }
  }
}

Point point_of(const Json& result) {
  Point point{.config = config_in(result),
              .levels = {},
              .seconds = {result.at("seconds"), result.at("seconds_min"), result.at("seconds_max")},
              .result = &result};
  const auto [median, least, most] = point.seconds;
  if (least < 1e-9 || least > median || median > most || most > 1e9)
    fail("its times are not valid");
  if (point.config.workload->traits.measures == Measures::spill) check_spill_figures(result);
  for (const Parameter& parameter : parameters()) {
    if (parameter.key == "workers") continue;
    point.levels[parameter.key] = {
        rank_of(parameter, point.config),
        parameter.key == "method" ? contender(point.config) : label_of(parameter, point.config)};
  }
  return point;
}

}  // namespace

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

ResultSet ResultSet::read(const std::filesystem::path& path) {
  std::error_code code;
  const std::uint64_t bytes = std::filesystem::file_size(path, code);
  if (code) fail("{}: cannot read: {}", path.string(), code.message());
  if (bytes > max_results_bytes)
    fail("{}: results may have at most {}", path.string(), format_size(max_results_bytes));
  std::ifstream input(path, std::ios::binary);
  if (!input) fail_with_errno(path, "open");
  try {
    return {path, Json::parse(input)};
  } catch (const Json::exception& error) {
    fail("{}: this is not JSON in UTF-8, as aiobench --format=json writes it: {}", path.string(),
         error.what());
  }
}

ResultSet::ResultSet(std::string file_name, Json parsed)
    : name(std::move(file_name)), document(std::move(parsed)) {
  if (!document.contains("schema") || !document.contains("results") ||
      !document["results"].is_array()) {
    fail("{}: these are not aiobench's results: they lack a schema or a list of results", name);
  }
  if (document["schema"] != results_schema)
    fail("{}: only schema {} can be read: use a later aiobench", name, results_schema);
  std::size_t number = 0;
  for (const Json& result : document["results"]) {
    ++number;
    try {
      const std::string status = result.at("status");
      if (status == "ok") {
        points.push_back(point_of(result));
      } else {
        ++not_run[status + ": " + result.at("reason").get<std::string>()];
      }
    } catch (const std::exception& error) {
      fail("{}: result {}: {}", name, number, error.what());
    }
  }
}

}  // namespace aiobench
