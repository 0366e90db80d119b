#include "aiobench/config/parameters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <pageio/tape.hpp>

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "aiobench/base/units.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

using pageio::Method;
using Algorithm = pageio::Checksum::Algorithm;

constexpr std::uint32_t max_clients = 1024;
constexpr std::uint32_t max_tapes = 1'000'000;
constexpr std::uint32_t max_blocks = 100'000'000;
constexpr std::uint64_t max_read_bytes = 128 * pageio::max_page_bytes;
constexpr auto max_work = std::chrono::seconds(1);
constexpr auto min_period = std::chrono::milliseconds(1);
constexpr auto max_period = std::chrono::hours(24);
constexpr double max_skew = 10;

std::string with_hyphens(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '_', '-');
  return text;
}

template <class T>
using Names = std::vector<std::pair<std::string, T>>;

template <class T>
Parameter choice(std::string_view key, std::string_view alias, const std::string& meaning,
                 T Config::* field, const Names<T>& names) {
  return {
      key,
      alias,
      meaning,
      fmt::format("{}", fmt::join(std::views::keys(names), ", ")),
      [=](Config& config, std::string_view text) {
        const auto found = std::ranges::find(
            names, with_hyphens(text), [](const auto& name) { return with_hyphens(name.first); });
        if (found != names.end()) config.*field = found->second;
        return found != names.end();
      },
      [=](const Config& config) -> Value {
        const auto found = std::ranges::find(names, config.*field, &Names<T>::value_type::second);
        return found == names.end() ? Value() : Value(std::string_view(found->first));
      }};
}

Parameter toggle(std::string_view key, const std::string& meaning, bool Config::* field) {
  Parameter parameter = choice<bool>(key, {}, meaning, field,
                                     {{"off", false},
                                      {"on", true},
                                      {"false", false},
                                      {"true", true},
                                      {"0", false},
                                      {"1", true},
                                      {"no", false},
                                      {"yes", true}});
  parameter.valid = "off, on";
  parameter.value = [=](const Config& config) { return config.*field; };
  parameter.label = [=](const Config& config) { return config.*field ? "on" : "off"; };
  return parameter;
}

Parameter count_or_auto(std::string_view key, std::string_view alias, const std::string& meaning,
                        std::optional<std::uint32_t> Config::* field, std::uint32_t least,
                        std::uint32_t most) {
  return {key,
          alias,
          meaning,
          fmt::format("auto, or {} to {}", least, most),
          [=](Config& config, std::string_view text) {
            const auto count = parse_count(text);
            config.*field =
                count ? std::optional(static_cast<std::uint32_t>(*count)) : std::nullopt;
            return count ? *count >= least && *count <= most : text == "auto";
          },
          [=](const Config& config) {
            return config.*field ? Value(std::uint64_t{*(config.*field)}) : "auto";
          }};
}

Parameter count(std::string_view key, const std::string& meaning, std::uint32_t Config::* field,
                std::uint32_t most, std::uint32_t least = 1) {
  return {key,
          {},
          meaning,
          fmt::format("{} to {}", least, most),
          [=](Config& config, std::string_view text) {
            const std::optional<std::uint64_t> number = parse_count(text);
            config.*field = static_cast<std::uint32_t>(number.value_or(0));
            return number >= least && number <= most;
          },
          [=](const Config& config) { return std::uint64_t{config.*field}; }};
}

// Elsewhere it has no value, so sweeping it adds no configuration.
template <class Predicate>
Parameter only_if(Predicate applies, Parameter parameter) {
  parameter.value = [=, value = parameter.value](const Config& config) {
    return applies(config) ? value(config) : Value();
  };
  return parameter;
}

Parameter only_if_used(const Parameter& parameter) {
  return only_if([key = parameter.key](const Config& config) { return config.workload->uses(key); },
                 parameter);
}

template <class Accept>
Parameter size(std::string_view key, std::string_view alias, const std::string& meaning,
               std::uint64_t Config::* field, std::string valid, Accept accept) {
  return {key,
          alias,
          meaning,
          std::move(valid),
          [=](Config& config, std::string_view text) {
            const auto bytes = parse_size(text);
            config.*field = bytes.value_or(0);
            return bytes && accept(*bytes);
          },
          [=](const Config& config) { return config.*field; },
          [=](const Config& config) { return format_size(config.*field); }};
}

Parameter time_span(std::string_view key, const std::string& meaning,
                    std::chrono::nanoseconds Config::* field, std::string valid,
                    std::chrono::nanoseconds least, std::chrono::nanoseconds most) {
  return {
      key,
      {},
      meaning,
      std::move(valid),
      [=](Config& config, std::string_view text) {
        config.*field = parse_duration(text).value_or(std::chrono::nanoseconds::max());
        return config.*field >= least && config.*field <= most;
      },
      [=](const Config& config) { return std::chrono::duration<double>(config.*field).count(); },
      [=](const Config& config) { return format_duration(config.*field); },
      "s"};
}

Parameter period(std::string_view key, const std::string& meaning,
                 std::chrono::nanoseconds Config::* field) {
  return time_span(key, fmt::format("{} [{}]", meaning, format_duration(Config().*field)), field,
                   fmt::format("a time such as 500ms or 10s, from {} to {}",
                               format_duration(min_period), format_duration(max_period)),
                   min_period, max_period);
}

Parameter write_ratio_parameter() {
  return {"write_ratio",
          {},
          "The visits of mixed that change their page [10%; 0 with --file]",
          "a share such as 10% or 0.1, from 0 to 1",
          [](Config& config, std::string_view text) {
            config.write_ratio = parse_share(text).value_or(-1);
            return config.write_ratio >= 0;
          },
          [](const Config& config) { return config.write_ratio; },
          [](const Config& config) { return format_share(config.write_ratio); }};
}

Parameter skew_parameter() {
  return {"skew",
          {},
          "The Zipf exponent of mixed [0.99]",
          fmt::format("a number from 0, which is uniform, to {}", max_skew),
          [](Config& config, std::string_view text) {
            config.skew = parse_number(text).value_or(-1);
            return config.skew >= 0 && config.skew <= max_skew;
          },
          [](const Config& config) { return config.skew; },
          [](const Config& config) { return fmt::format("{}", config.skew); }};
}

Names<Dataset> dataset_names() {
  using enum Dataset::Shape;
  Names<Dataset> names{{"uniform", {uniform}}};
  for (const auto& [name, shape] : {std::pair("linear", linear), std::pair("cyclic", cyclic)}) {
    names.push_back({name, {shape}});
    for (const int noise : {1, 10, 25})
      names.push_back({fmt::format("{}_{}", name, noise), {shape, noise}});
  }
  return names;
}

Parameter workload_parameter() {
  Names<const Workload*> names;
  for (const auto& workload : workloads()) {
    if (workload->traits.is_listed) names.emplace_back(workload->traits.name, workload.get());
  }
  Parameter parameter =
      choice("scan", "workload", "The workload [seq,bitmap,index]", &Config::workload, names);
  parameter.value = [](const Config& config) { return config.workload->traits.name; };
  return parameter;
}

Parameter method_parameter() {
  Parameter parameter =
      choice<Method>("method", "io_method", "The I/O method [all]", &Config::method,
                     {{"sync", Method::sync},
                      {"worker", Method::worker},
                      {"io_uring", Method::io_uring},
                      {"automatic", Method::automatic},
                      {"auto", Method::automatic}});
  parameter.valid = "sync, worker, io_uring, automatic; or all alone";
  return parameter;
}

Parameter like_parameter() {
  Parameter parameter = choice<bool>("like", {}, "Impose the limits of PostgreSQL 18 [none]",
                                     &Config::like_pg18, {{"none", false}, {"pg18", true}});
  return only_if([](const Config& config) { return config.like_pg18; }, std::move(parameter));
}

std::vector<Parameter> make_parameters() {
  return {
      like_parameter(),
      size("block_size", {}, "The page size [8KiB]", &Config::block_bytes,
           "a power of two from 1KiB to 64KiB",
           [](std::uint64_t bytes) {
             return std::has_single_bit(bytes) && bytes >= pageio::min_page_bytes &&
                    bytes <= pageio::max_page_bytes;
           }),
      choice<Algorithm>("checksum", {}, "[crc32c; none with --file]", &Config::checksum,
                        {{"crc32c", Algorithm::crc32c},
                         {"postgres", Algorithm::postgres},
                         {"none", Algorithm::none}}),
      choice("dataset", {}, "The layout of keys [uniform]", &Config::dataset, dataset_names()),
      {"selectivity",
       {},
       "The rows that a query matches [1%]",
       "a share such as 1% or 0.01, up to 100%",
       [](Config& config, std::string_view text) {
         config.selectivity = parse_share(text).value_or(0);
         return config.selectivity > 0;
       },
       [](const Config& config) { return config.selectivity; },
       [](const Config& config) { return format_share(config.selectivity); }},
      workload_parameter(),
      choice<Cache>(
          "cache", {}, "Where the pages are at the start [cold,os,warm]", &Config::cache,
          {{"cold", Cache::cold}, {"os", Cache::os}, {"warm", Cache::warm}, {"asis", Cache::asis}}),
      toggle("direct", "Direct I/O [off]", &Config::direct),
      count("clients", "Concurrent scans; for mixed, threads; for lookup, coroutines [1]",
            &Config::clients, max_clients),
      time_span("work", "The consumer's CPU time for each page [0]", &Config::work,
                "0, or a time such as 1us, up to 1s", {}, max_work),
      {"pool", "shared_buffers", "The pool's size [auto: enough for the scan]",
       "auto, or a size such as 128MiB",
       [](Config& config, std::string_view text) {
         config.pool_bytes = parse_size(text);
         return config.pool_bytes || text == "auto";
       },
       [](const Config& config) { return config.pool_bytes ? Value(*config.pool_bytes) : "auto"; },
       [](const Config& config) {
         return config.pool_bytes ? format_size(*config.pool_bytes) : "auto";
       }},
      count_or_auto("io_concurrency", "effective_io_concurrency",
                    "Reads in flight for each scan; 0 is no look-ahead [auto]",
                    &Config::io_concurrency, 0, pageio::max_io_concurrency),
      size("combine_limit", "io_combine_limit",
           "The largest merged read [" + format_size(Config().combine_limit_bytes) + "]",
           &Config::combine_limit_bytes, "a size such as 128KiB, from 1KiB to 8MiB",
           [](std::uint64_t bytes) {
             return bytes >= pageio::min_page_bytes && bytes <= max_read_bytes;
           }),
      size("max_gap", {},
           "The largest gap to read through [" + format_size(Config().max_gap_bytes) + "]",
           &Config::max_gap_bytes, "a size such as 16KiB, from 0 to 8MiB",
           [](std::uint64_t bytes) { return bytes <= max_read_bytes; }),
      toggle("ordered", "Whether pages must come in order [on]", &Config::ordered),
      toggle("background_writer", "For load, update and mixed [off]", &Config::background_writer),
      only_if_used(count("blocks",
                         "The blocks that random, sorted, lookup and raw workloads visit [8192]",
                         &Config::blocks, max_blocks)),
      only_if(
          [](const Config& config) {
            return config.stop_after > 0 && config.workload->uses("stop_after");
          },
          count("stop_after", "The pages after which random and sorted stop [0: all]",
                &Config::stop_after, max_blocks, /*least=*/0)),
      only_if_used(count("tapes", "For spills [64]", &Config::tapes, max_tapes)),
      only_if_used(size("work_mem", {}, "The memory of all tapes [32MiB]", &Config::work_mem_bytes,
                        "a size such as 4MiB", [](std::uint64_t bytes) { return bytes > 0; })),
      only_if_used(count_or_auto(
          "prealloc", {}, "The blocks that a tape takes at a time [auto: 8, doubling to 128]",
          &Config::prealloc_blocks, 1, pageio::max_prealloc_blocks)),
      only_if_used(period("duration", "How long a run of mixed lasts", &Config::duration)),
      only_if_used(period("interval", "The stretch of mixed that gets a line of figures",
                          &Config::interval)),
      only_if_used(write_ratio_parameter()),
      only_if_used(skew_parameter()),
      only_if_used(time_span(
          "checkpoint_every", "From the start of one of mixed's checkpoints to the next [0: none]",
          &Config::checkpoint_every, "0, or a time such as 2s, up to 24h", {}, max_period)),
      only_if_used(size("checkpoint_rate", {},
                        "The bytes that those write in a second [0: no limit]",
                        &Config::checkpoint_bytes_per_second, "0, or a size such as 100MiB",
                        [](std::uint64_t /*bytes*/) { return true; })),
      only_if_used(toggle("repair",
                          "Whether load, update and mixed keep copies that repair torn pages [off]",
                          &Config::repairs_torn_pages)),
      only_if_used(toggle("commit_sync",
                          "Whether each change of mixed waits for a sync of a log [off]",
                          &Config::syncs_commits)),
      method_parameter(),
      only_if([](const Config& config) { return config.method == Method::worker; },
              count_or_auto("workers", "io_workers", "Worker processes [auto]", &Config::workers, 1,
                            pageio::max_io_workers)),
  };
}

}  // namespace

std::span<const Parameter> parameters() {
  static const std::vector<Parameter> all = make_parameters();
  return all;
}

std::string flag_of(std::string_view key) { return "--" + with_hyphens(key); }

std::string label_of(const Parameter& parameter, const Config& config) {
  const Value value = parameter.value(config);
  if (std::holds_alternative<std::monostate>(value)) return "-";
  if (parameter.label) return parameter.label(config);
  if (const auto* name = std::get_if<std::string_view>(&value)) return std::string(*name);
  return std::to_string(std::get<std::uint64_t>(value));
}

std::string label_of(std::string_view key, const Config& config) {
  return label_of(*std::ranges::find(parameters(), key, &Parameter::key), config);
}

std::vector<Value> values_of(const Config& config) {
  std::vector<Value> values;
  values.reserve(parameters().size());
  for (const Parameter& parameter : parameters()) values.push_back(parameter.value(config));
  return values;
}

std::string contender(const Config& config) {
  if (config.method != Method::worker || !config.workers) return label_of("method", config);
  return format_count(*config.workers, "worker");
}

}  // namespace aiobench
