#include "aiobench/config/sweep.hpp"

#include <algorithm>
#include <set>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

constexpr std::size_t max_configurations = 100'000;

std::vector<Config> vary(const std::vector<Config>& configs, const Parameter& parameter,
                         const std::string& list) {
  const auto values = static_cast<std::size_t>(std::ranges::count(list, ',')) + 1;
  if (configs.size() * values > max_configurations) {
    fail<UsageError>("the sweep has more than {} configurations", max_configurations);
  }
  std::vector<Config> varied;
  for (const Config& config : configs) {
    std::string_view rest = list;
    for (std::size_t i = 0; i < values; ++i) {
      const std::string_view item = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(item.size() + 1, rest.size()));
      if (!parameter.parse(varied.emplace_back(config), lower_case(trim(item)))) {
        fail<UsageError>("{}: '{}' is not valid: use {}", flag_of(parameter.key), item,
                         parameter.valid);
      }
    }
  }
  return varied;
}

void impose_pg18(Config& config, const Sweep& sweep) {
  if (!sweep.contains("workers")) config.workers = 3;
  if (!sweep.contains("io_concurrency")) config.io_concurrency = 16;
  if (!sweep.contains("combine_limit")) config.combine_limit_bytes = std::uint64_t{128} << 10;
  if (!sweep.contains("max_gap")) config.max_gap_bytes = 0;
}

void check_pool(const Config& config) {
  if (config.pool_bytes && *config.pool_bytes / config.block_bytes < pageio::min_pool_pages) {
    fail<UsageError>("--pool: {} is less than {} pages: use at least {}",
                     format_size(*config.pool_bytes), pageio::min_pool_pages,
                     format_size(pageio::min_pool_pages * config.block_bytes));
  }
}

}  // namespace

std::vector<Config> expand(const Sweep& sweep) {
  std::vector<Config> configs{
      {.workload = workload_named(sweep.contains("trace_writes") ? "trace-writes" : "trace")}};
  for (const Parameter& parameter : parameters()) {
    const auto list = sweep.find(parameter.key);
    if (list != sweep.end()) configs = vary(configs, parameter, list->second);
  }
  for (Config& config : configs) {
    check_pool(config);
    if (config.like_pg18) impose_pg18(config, sweep);
    if (config.workload->traits.cache_states != CacheStates::all) config.cache = Cache::cold;
    config.workload->constrain(config);
  }
  return without_repeats(std::move(configs));
}

std::vector<Config> without_repeats(std::vector<Config> configs) {
  std::set<std::vector<Value>> seen;
  std::erase_if(configs,
                [&](const Config& config) { return !seen.insert(values_of(config)).second; });
  return configs;
}

}  // namespace aiobench
