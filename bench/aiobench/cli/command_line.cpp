#include "aiobench/cli/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>

#include "aiobench/base/units.hpp"
#include "aiobench/cli/flags.hpp"
#include "aiobench/cli/slips.hpp"
#include "aiobench/study/studies.hpp"

namespace aiobench {
namespace {

using Action = Invocation::Action;

constexpr std::uint64_t max_runs = 10'000;
constexpr Seconds min_budget{5};
constexpr Seconds max_budget{86'400};

std::vector<Config> make_configs(const Flags& flags) {
  Sweep sweep = flags.given;
  const bool foreign = flags.has("file");
  if (lower_case(flags.text("method", "all")) == "all") sweep["method"] = "sync,worker,io_uring";
  if (!flags.has("trace")) sweep.try_emplace("scan", foreign ? "seq" : "seq,bitmap,index");
  sweep.try_emplace("cache", foreign ? "asis" : "cold,os,warm");
  sweep.try_emplace("checksum", foreign ? "none" : "crc32c");
  if (foreign) sweep.try_emplace("write_ratio", "0");
  std::vector<Config> configs = expand(sweep);
  for (const Config& config : configs) {
    if (!foreign || !config.workload->writes(config)) continue;
    fail<UsageError>("--file is never written: this workload makes a scratch file in --dir{}",
                     config.workload->uses("write_ratio") ? ", unless --write-ratio is 0" : "");
  }
  if (!foreign && !flags.has("cache")) {
    std::erase_if(configs, [](const Config& config) {
      return config.workload->can_write() && config.cache != Cache::cold;
    });
  }
  return configs;
}

Format make_format(const Flags& flags, Format usual = Format::table) {
  const std::map<std::string, Format> formats{
      {"table", Format::table}, {"json", Format::json}, {"csv", Format::csv}};
  if (!flags.has("format")) {
    const auto found = formats.find(
        lower_case(trim(std::filesystem::path(flags.text("output")).extension().native(), ".")));
    return found != formats.end() ? found->second : usual;
  }
  const auto found = formats.find(lower_case(flags.text("format")));
  if (found == formats.end()) flags.reject("format", "table, json or csv");
  return found->second;
}

Experiment make_experiment(const Flags& flags) {
  const std::uint64_t runs =
      parse_count(flags.text("runs", flags.has("file") ? "1" : "3")).value_or(0);
  if (runs < 1 || runs > max_runs) flags.reject("runs", fmt::format("1 to {}", max_runs));
  const auto seed = parse_count(flags.text("seed", "1"));
  if (!seed) flags.reject("seed", "a whole number from 0");

  const auto files = flags.has("file") ? flags.repeats.at("file") : std::vector<std::string>();
  Experiment experiment{.configs = make_configs(flags),
                        .size_bytes = parse_size(flags.text("size", "1GiB")).value_or(0),
                        .directory = flags.text("dir", "."),
                        .files = {files.begin(), files.end()},
                        .trace = flags.text("trace"),
                        .worker_path = flags.text("worker_path"),
                        .runs = static_cast<std::uint32_t>(runs),
                        .seed = *seed,
                        .format = make_format(flags),
                        .output = flags.text("output")};
  for (const Config& config : experiment.configs) {
    if (experiment.size_bytes < config.block_bytes) {
      flags.reject("size", "a size such as 1GiB, of at least one page");
    }
  }
  return experiment;
}

Seconds make_budget(const Flags& flags, const char* usual) {
  const Seconds budget =
      parse_duration(flags.text("budget", usual)).value_or(std::chrono::seconds(0));
  if (budget < min_budget || budget > max_budget) {
    flags.reject("budget", fmt::format("a time such as 60s or 5min, from {}s to {}s",
                                       min_budget.count(), max_budget.count()));
  }
  return budget;
}

Invocation make_study(const Flags& flags) {
  const std::string name = fmt::format("{}", fmt::join(flags.operands, " "));
  const auto study = std::ranges::find(studies(), name, &Study::name);
  if (study == studies().end()) {
    std::vector<std::string_view> names;
    for (const Study& each : studies()) names.push_back(each.name);
    if (name.empty()) fail<UsageError>("name a study: {}", fmt::join(names, ", "));
    fail<UsageError>("'{}' is not a study: use {}", name, fmt::join(names, ", "));
  }
  Experiment experiment;
  std::vector<Config> configs;
  for (Sweep& part : study->parts(flags.quick)) {
    Flags narrowed = flags;
    narrowed.given.merge(part);
    if (flags.has("trace")) narrowed.given.erase("scan");
    experiment = make_experiment(narrowed);
    configs.insert(configs.end(), experiment.configs.begin(), experiment.configs.end());
  }
  experiment.configs = without_unused_parameters(std::move(configs));
  experiment.study = name;
  experiment.format = make_format(flags, Format::json);
  if (!flags.has("format") && !flags.has("output"))
    experiment.output = "aiobench-" + name + ".json";
  experiment.adds_runs = !flags.has("runs");
  if (experiment.adds_runs) experiment.runs = planned_looks.front();
  return {.action = Action::study,
          .experiment = experiment,
          .study = {.key = study->key,
                    .budget = make_budget(flags, flags.quick ? "2min" : "15min"),
                    .may_shrink = flags.quick && !flags.has("size") && !flags.has("file"),
                    .shows_findings = !experiment.output.empty()}};
}

Invocation make_tuning(const Flags& flags) {
  const Experiment experiment = make_experiment(flags);
  if (experiment.format == Format::csv)
    fail<UsageError>("tune writes no CSV: use --format=table or json");
  for (const char* key : {"clients", "like"}) {
    if (flags.text(key).find(',') != std::string::npos) flags.reject(key, "one value, for tune");
  }
  return {.action = Action::tune,
          .experiment = experiment,
          .tuning = {.budget = make_budget(flags, flags.has("postgres") ? "5min" : "60s"),
                     .may_shrink = !flags.has("size"),
                     .postgres = flags.text("postgres")}};
}

Invocation make_invocation(const Flags& flags) {
  if (flags.subcommand == "study") return make_study(flags);
  if (flags.subcommand == "tune") return make_tuning(flags);
  if (flags.subcommand == "doctor")
    return {.action = Action::doctor, .experiment = make_experiment(flags)};
  if (flags.subcommand.empty()) return {.experiment = make_experiment(flags)};
  if (flags.subcommand == "compare") {
    if (flags.operands.size() != 2) fail<UsageError>("compare needs two files of results");
    return {.action = Action::compare,
            .inputs = {flags.operands.begin(), flags.operands.end()},
            .fails_on_regression = flags.fails_on_regression};
  }
  return {.action = Action::report,
          .experiment = {.output = flags.text("output", "report.html")},
          .inputs = {flags.operands.begin(), flags.operands.end()}};
}

}  // namespace

std::optional<Invocation> parse_command_line(int argc, const char* const* argv, Logger& logger) {
  const std::optional<Flags> flags = Flags::parse(argc, argv, logger);
  if (!flags) return std::nullopt;
  Invocation invocation = make_invocation(*flags);
  Experiment& experiment = invocation.experiment;
  experiment.command = fmt::format("aiobench {}", fmt::join(argv + 1, argv + argc, " "));
  warn_of_idle_flags(*flags, experiment.configs, logger);
  warn_of_postgres_limits(experiment.configs, logger);
  if (invocation.action == Action::study && flags->has("budget") && !experiment.adds_runs) {
    logger.warn("--budget has no effect: --runs is exact");
  }

  std::vector inputs = invocation.inputs;
  inputs.insert(inputs.end(), experiment.files.begin(), experiment.files.end());
  inputs.push_back(experiment.trace);
  for (const std::filesystem::path& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(experiment.output, input, absent)) {
      fail<UsageError>("--output would overwrite {}, which is an input", input.string());
    }
  }
  return invocation;
}

}  // namespace aiobench
