#include "aiobench/settings.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>
#include <utility>

#include "aiobench/errors.hpp"
#include "aiobench/units.hpp"

namespace aiobench {
namespace {

using pageio::Method;
using Algorithm = pageio::Checksum::Algorithm;

constexpr std::size_t max_configurations = 100'000;
constexpr std::uint32_t max_clients = 1024;
constexpr std::uint64_t max_read_bytes = 128 * pageio::max_page_bytes;
constexpr auto max_work = std::chrono::seconds(1);

template <class T>
using Names = std::vector<std::pair<std::string, T>>;

template <class T>
Setting choice(std::string_view key, std::string_view alias, const std::string& meaning,
               T Config::* field, const Names<T>& names) {
  return {key,
          alias,
          meaning,
          fmt::format("{}", fmt::join(std::views::keys(names), ", ")),
          [=](Config& config, std::string_view text) {
            const auto found = std::ranges::find(names, text, &Names<T>::value_type::first);
            if (found != names.end()) config.*field = found->second;
            return found != names.end();
          },
          [=](const Config& config) -> Json {
            const auto found =
                std::ranges::find(names, config.*field, &Names<T>::value_type::second);
            return found == names.end() ? Json() : Json(found->first);
          }};
}

Setting toggle(std::string_view key, const std::string& meaning, bool Config::* field) {
  Setting setting = choice<bool>(key, {}, meaning, field,
                                 {{"off", false}, {"on", true}, {"false", false}, {"true", true}});
  setting.valid = "off, on";
  setting.value = [=](const Config& config) { return config.*field; };
  setting.label = [=](const Config& config) { return config.*field ? "on" : "off"; };
  return setting;
}

Setting count_or_auto(std::string_view key, std::string_view alias, const std::string& meaning,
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
          [=](const Config& config) { return config.*field ? Json(*(config.*field)) : "auto"; }};
}

template <class Accept>
Setting size(std::string_view key, std::string_view alias, const std::string& meaning,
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

Setting scan_setting() {
  Setting setting =
      choice<Scan>("scan", "workload", "The workload [seq,bitmap,index]", &Config::scan,
                   {{"seq", Scan::seq},
                    {"bitmap", Scan::bitmap},
                    {"index", Scan::index},
                    {"load", Scan::load},
                    {"update", Scan::update}});
  setting.value = [named = setting.value](const Config& config) {
    return config.scan == Scan::trace ? Json("trace") : named(config);
  };
  return setting;
}

Setting workers_setting() {
  Setting setting = count_or_auto("workers", "io_workers", "Worker processes [auto]",
                                  &Config::workers, 1, pageio::max_io_workers);
  setting.value = [count = setting.value](const Config& config) {
    return config.method == Method::worker ? count(config) : Json();
  };
  return setting;
}

std::vector<Setting> make_settings() {
  return {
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
      scan_setting(),
      choice<Cache>(
          "cache", {}, "Where the pages are at the start [cold,os,warm]", &Config::cache,
          {{"cold", Cache::cold}, {"os", Cache::os}, {"warm", Cache::warm}, {"asis", Cache::asis}}),
      toggle("direct", "Direct I/O [off]", &Config::direct),
      {"clients",
       {},
       "Concurrent scans [1]",
       fmt::format("1 to {}", max_clients),
       [](Config& config, std::string_view text) {
         const std::uint64_t count = parse_count(text).value_or(0);
         config.clients = static_cast<std::uint32_t>(count);
         return count >= 1 && count <= max_clients;
       },
       [](const Config& config) { return config.clients; }},
      {"work",
       {},
       "The consumer's CPU time for each page [0]",
       "0, or a time such as 1us, up to 1s",
       [](Config& config, std::string_view text) {
         config.work = parse_duration(text).value_or(std::chrono::nanoseconds::max());
         return config.work <= max_work;
       },
       [](const Config& config) { return std::chrono::duration<double>(config.work).count(); },
       [](const Config& config) { return format_duration(config.work); }},
      {"pool", "shared_buffers", "The pool's size [auto: enough for the scan]",
       "auto, or a size such as 128MiB",
       [](Config& config, std::string_view text) {
         config.pool_bytes = parse_size(text);
         return config.pool_bytes || text == "auto";
       },
       [](const Config& config) { return config.pool_bytes ? Json(*config.pool_bytes) : "auto"; },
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
      toggle("background_writer", "For load and update [off]", &Config::background_writer),
      choice<Method>(
          "method", "io_method", "The I/O method [all]", &Config::method,
          {{"sync", Method::sync}, {"worker", Method::worker}, {"io_uring", Method::io_uring}}),
      workers_setting(),
  };
}

std::vector<Config> vary(const std::vector<Config>& configs, const Setting& setting,
                         const std::string& list) {
  const auto count = static_cast<std::size_t>(std::ranges::count(list, ',')) + 1;
  if (configs.size() * count > max_configurations) {
    fail<UsageError>("the sweep has more than {} configurations", max_configurations);
  }
  std::vector<Config> varied;
  for (const Config& config : configs) {
    std::string_view rest = list;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view item = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(item.size() + 1, rest.size()));
      if (!setting.parse(varied.emplace_back(config), lower_case(trim(item)))) {
        fail<UsageError>("{}: '{}' is not valid: use {}", flag_of(setting.key), item,
                         setting.valid);
      }
    }
  }
  return varied;
}

}  // namespace

std::span<const Setting> settings() {
  static const std::vector<Setting> all = make_settings();
  return all;
}

std::string flag_of(std::string_view key) {
  std::string flag = fmt::format("--{}", key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string label_of(const Setting& setting, const Config& config) {
  if (setting.label) return setting.label(config);
  const Json value = setting.value(config);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string label_of(std::string_view key, const Config& config) {
  return label_of(*std::ranges::find(settings(), key, &Setting::key), config);
}

Json to_json(const Config& config) {
  Json object{{"method", {}}, {"workers", {}}, {"scan", {}}, {"cache", {}}};  // These lead.
  for (const Setting& setting : settings())
    object[std::string(setting.key)] = setting.value(config);
  object["like"] = config.like_pg18 ? Json("pg18") : Json();
  return object;
}

std::vector<Config> expand(const Sweep& sweep, const Config& base) {
  std::vector<Config> configs{base};
  for (const Setting& setting : settings()) {
    const auto list = sweep.find(setting.key);
    if (list != sweep.end()) configs = vary(configs, setting, list->second);
  }

  std::set<std::string> seen;
  std::vector<Config> distinct;
  for (Config& config : configs) {
    if (config.pool_bytes && *config.pool_bytes / config.block_bytes < pageio::min_pool_pages) {
      fail<UsageError>("--pool: {} is less than {} pages: use at least {}",
                       format_size(*config.pool_bytes), pageio::min_pool_pages,
                       format_size(pageio::min_pool_pages * config.block_bytes));
    }
    if (config.like_pg18 && (config.scan == Scan::index || config.scan == Scan::update))
      config.io_concurrency = 0;
    if (config.scan == Scan::load) config.cache = Cache::cold;  // Its file is new.
    if (seen.insert(to_json(config).dump()).second) distinct.push_back(config);
  }
  return distinct;
}

}  // namespace aiobench
