#include "aiobench/command_line.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <map>

#include "aiobench/errors.hpp"
#include "aiobench/settings.hpp"
#include "aiobench/units.hpp"

namespace aiobench {
namespace {

constexpr std::uint64_t max_runs = 10'000;

constexpr const char* examples = R"(Examples:
  aiobench                                        compare the three methods
  aiobench --method=worker --workers=3,12         compare two numbers of workers
  aiobench --scan=index --io-concurrency=0,auto   see what look-ahead is worth
  aiobench --file=16384 --checksum=postgres       verify a PostgreSQL table

--io-method, --io-workers, --effective-io-concurrency, --io-combine-limit, --shared-buffers and
--workload are aliases. Underscores may stand for hyphens.)";

// Leaves a flag's aliases to the footer.
class ShortHelp : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    return option->get_name();
  }
  std::string make_option_opts(const CLI::Option* /*option*/) const override { return {}; }
};

std::string spellings(std::string_view key, std::string_view alias = {}) {
  std::string names;
  for (const std::string_view name : {key, alias}) {
    if (name.empty()) continue;
    names += (names.empty() ? "" : ",") + flag_of(name);
    if (name.find('_') != std::string_view::npos) names += fmt::format(",--{}", name);
  }
  return names;
}

// Flags, as the text that was typed.
class Flags {
 public:
  Flags() {
    app_.formatter(std::make_shared<ShortHelp>());
    app_.get_formatter()->column_width(20);
    app_.footer(examples);
    app_.set_version_flag("--version", "aiobench " PAGEIO_VERSION, "Print the version and exit");
    add("like", "pg18: impose the limits of PostgreSQL 18");
    add("size", "The size of the data file [1GiB]");
    add("dir", "Where to keep it [the current directory]");
    add("file", "Scan this file instead, read-only [then --scan=seq --cache=asis --runs=1]");
    add("trace", "Replay the blocks in this file, one number a line");
    add("runs", "Runs of each configuration [3]");
    add("seed", "Seeds the block lists [1]");
    add("format", "table, json or csv [table]");
    add("output", "Write the results to this file");
    add("worker_path", "The pageio-worker executable");
    for (const Setting& setting : settings()) {
      add(setting.key, fmt::format("{}: {}", setting.meaning, setting.valid), setting.alias)
          ->group("Settings, each of which a comma list sweeps");
    }
    app_.get_option("--file")->excludes("--size")->excludes("--dir");
    app_.get_option("--trace")->excludes("--scan");
  }

  // False after the help or the version.
  bool parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return false;
    } catch (const CLI::ParseError& error) {
      fail<UsageError>("{} (--help lists the flags)", error.what());
    }
    return true;
  }

  [[nodiscard]] const Sweep& given() const { return given_; }
  [[nodiscard]] bool has(std::string_view key) const { return given_.contains(key); }
  [[nodiscard]] std::string text(const std::string& key, const std::string& usual = {}) const {
    return has(key) ? given_.at(key) : usual;
  }

  [[noreturn]] void reject(const std::string& key, std::string_view valid) const {
    fail<UsageError>("{}: '{}' is not valid: use {}", flag_of(key), text(key), valid);
  }

 private:
  CLI::Option* add(std::string_view key, const std::string& help, std::string_view alias = {}) {
    const auto keep = [this, key](const std::string& value) {
      if (value.empty()) fail<UsageError>("{} needs a value", flag_of(key));
      given_[std::string(key)] = value;
    };
    return app_.add_option_function<std::string>(spellings(key, alias), keep, help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  CLI::App app_{"Replays scans through pageio, to show which I/O method is fastest here.",
                "aiobench"};
  Sweep given_;
};

std::vector<Config> make_configs(const Flags& flags) {
  Sweep sweep = flags.given();
  const bool foreign = flags.has("file");
  if (lower_case(flags.text("method", "all")) == "all") sweep["method"] = "sync,worker,io_uring";
  if (!flags.has("trace")) sweep.try_emplace("scan", foreign ? "seq" : "seq,bitmap,index");
  sweep.try_emplace("cache", foreign ? "asis" : "cold,os,warm");
  sweep.try_emplace("checksum", foreign ? "none" : "crc32c");
  if (flags.has("like")) {
    if (lower_case(flags.text("like")) != "pg18") flags.reject("like", "pg18");
    sweep.insert(
        {{"workers", "3"}, {"io_concurrency", "16"}, {"combine_limit", "128k"}, {"max_gap", "0"}});
  }
  std::vector<Config> configs =
      expand(sweep, {.scan = Scan::trace, .like_pg18 = flags.has("like")});
  if (foreign && std::ranges::any_of(configs, writes)) {
    fail<UsageError>("--file is never written: load and update make a scratch file in --dir");
  }
  if (!flags.has("cache")) {
    std::erase_if(configs, [](const Config& config) {
      return writes(config) && config.cache != Cache::cold;
    });
  }
  return configs;
}

Format make_format(const Flags& flags) {
  const std::map<std::string, Format> formats{
      {"table", Format::table}, {"json", Format::json}, {"csv", Format::csv}};
  const auto found = formats.find(lower_case(flags.text("format", "table")));
  if (found == formats.end()) flags.reject("format", "table, json or csv");
  return found->second;
}

}  // namespace

std::optional<Plan> parse_command_line(int argc, const char* const* argv) {
  Flags flags;
  if (!flags.parse(argc, argv)) return std::nullopt;

  const std::uint64_t runs =
      parse_count(flags.text("runs", flags.has("file") ? "1" : "3")).value_or(0);
  if (runs < 1 || runs > max_runs) flags.reject("runs", fmt::format("1 to {}", max_runs));
  const auto seed = parse_count(flags.text("seed", "1"));
  if (!seed) flags.reject("seed", "a whole number from 0");

  Plan plan{.configs = make_configs(flags),
            .size_bytes = parse_size(flags.text("size", "1GiB")).value_or(0),
            .directory = flags.text("dir", "."),
            .file = flags.text("file"),
            .trace = flags.text("trace"),
            .worker_path = flags.text("worker_path"),
            .runs = static_cast<std::uint32_t>(runs),
            .seed = *seed,
            .format = make_format(flags),
            .output = flags.text("output")};
  for (const Config& config : plan.configs) {
    if (plan.size_bytes < config.block_bytes) {
      flags.reject("size", "a size such as 1GiB, of at least one page");
    }
  }
  for (const auto& input : {plan.file, plan.trace}) {
    if (std::error_code absent; std::filesystem::equivalent(plan.output, input, absent)) {
      fail<UsageError>("--output would overwrite {}, which is an input", input.string());
    }
  }
  return plan;
}

}  // namespace aiobench
