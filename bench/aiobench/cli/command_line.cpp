#include "aiobench/cli/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "aiobench/base/units.hpp"
#include "aiobench/cli/flags.hpp"
#include "aiobench/cli/slips.hpp"
#include "aiobench/postgres/data_directory.hpp"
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

TraceOptions make_trace_options(const Flags& flags) {
  TraceOptions options{.keeps_writes = flags.has("trace_writes")};
  if (flags.has("trace_columns")) {
    options.columns = TraceColumns::parse(flags.text("trace_columns"));
    if (!options.columns) {
      flags.reject("trace_columns",
                   "offset=N, and any of size=N (or sectors=N), op=N and file=N, counted from 1");
    }
  }
  if (flags.has("trace_unit")) {
    const std::string unit = lower_case(flags.text("trace_unit"));
    options.unit_bytes = unit.starts_with("sector") ? sector_bytes : parse_size(unit).value_or(0);
    if (options.unit_bytes == 0) flags.reject("trace_unit", "a size such as 512 or 4KiB");
  }
  return options;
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
                        .trace_options = make_trace_options(flags),
                        .worker_path = flags.text("worker_path"),
                        .runs = static_cast<std::uint32_t>(runs),
                        .seed = *seed,
                        .format = make_format(flags),
                        .output = flags.text("output"),
                        .unnamed_data = !flags.has("dir")};
  if (flags.has("trace") && !flags.has("size") && !flags.has("file"))
    experiment.sizing = Sizing::to_the_trace;
  experiment.trace_options.page_bytes = experiment.configs.at(0).block_bytes;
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

// Results that are saved keep the usual size, so that two files of them can be compared.
Experiment make_plain_run(const Flags& flags) {
  Experiment experiment = make_experiment(flags);
  experiment.adds_runs = !flags.has("runs") && !flags.has("file");
  if (experiment.adds_runs && experiment.format == Format::table && !flags.has("size") &&
      !flags.has("scan") && !flags.has("trace"))
    experiment.sizing = Sizing::to_the_budget;
  return experiment;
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
  // A sample of blocks is no quicker in a smaller file, and would cease to be scattered.
  const bool samples = experiment.configs[0].workload->uses("blocks");
  if (flags.quick && !samples && !flags.has("size") && !flags.has("file") && !flags.has("trace"))
    experiment.sizing = Sizing::to_the_budget;
  return {.action = Action::study,
          .experiment = experiment,
          .study = {.key = study->key,
                    .budget = make_budget(flags, flags.quick ? "2min" : "15min"),
                    .shows_findings = !experiment.output.empty()}};
}

// For a command that sweeps nothing.
Experiment make_single(const Flags& flags) {
  Experiment experiment = make_experiment(flags);
  if (experiment.format == Format::csv)
    fail<UsageError>("{} writes no CSV: use --format=table or json", flags.subcommand);
  for (const Parameter& parameter : parameters()) {
    const std::string key(parameter.key);
    if (flags.text(key).find(',') != std::string::npos)
      flags.reject(key, "one value, for " + flags.subcommand);
  }
  return experiment;
}

Invocation make_verification(Flags flags) {
  flags.given.insert({{"checksum", "postgres"}, {"method", "automatic"}, {"direct", "on"}});
  const Experiment experiment = make_single(flags);
  if (experiment.configs[0].checksum == pageio::Checksum::Algorithm::none)
    flags.reject("checksum", "postgres or crc32c");
  if (flags.has("pgdata")) flags.operands.push_back(flags.text("pgdata"));
  if (const char* usual = std::getenv("PGDATA");
      flags.operands.empty() && usual != nullptr && *usual != '\0')
    flags.operands.emplace_back(usual);
  if (flags.operands.empty()) fail<UsageError>("name what to verify: a PATH, -D or PGDATA");
  const std::optional<std::uint64_t> filenode = parse_count(flags.text("filenode"));
  if (flags.has("filenode") && !filenode)
    flags.reject("filenode", "a relation's filenode, such as 16384");
  return {.action = Action::verify,
          .experiment = experiment,
          .inputs = {flags.operands.begin(), flags.operands.end()},
          .filenode = filenode};
}

Invocation make_misses(const Flags& flags) {
  Flags without_pool = flags;
  without_pool.given.erase("pool");
  Invocation invocation{.action = Action::misses, .experiment = make_single(without_pool)};
  const std::uint64_t least = pageio::min_pool_pages * invocation.experiment.configs[0].block_bytes;
  const std::string list = flags.text("pool", "1%,2%,5%,10%,20%,30%,40%,60%,80%,100%");
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view item = trim({part.begin(), part.end()});
    if (const double share = parse_share(item).value_or(0); share > 0) {
      invocation.pool_sizes.emplace_back(share);
    } else if (const std::uint64_t bytes = parse_size(item).value_or(0); bytes >= least) {
      invocation.pool_sizes.emplace_back(bytes);
    } else {
      fail<UsageError>("--pool: '{}' is not valid: use a size from {}, or a share up to 100%", item,
                       format_size(least));
    }
  }
  return invocation;
}

Invocation make_tuning(const Flags& flags) {
  const Experiment experiment = make_single(flags);
  return {.action = Action::tune,
          .experiment = experiment,
          .tuning = {.budget = make_budget(flags, flags.has("postgres") ? "5min" : "60s"),
                     .may_shrink = !flags.has("size"),
                     .postgres = flags.text("postgres")}};
}

Invocation make_invocation(const Flags& flags) {
  if (flags.subcommand == "study") return make_study(flags);
  if (flags.subcommand == "tune") return make_tuning(flags);
  if (flags.subcommand == "verify") return make_verification(flags);
  if (flags.subcommand == "misses") return make_misses(flags);
  if (flags.subcommand == "doctor")
    return {.action = Action::doctor, .experiment = make_experiment(flags)};
  if (flags.subcommand.empty()) return {.experiment = make_plain_run(flags)};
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

void check_output_lies_outside(const std::filesystem::path& output,
                               std::span<const std::filesystem::path> folders) {
  std::error_code absent;
  if (output.empty()) return;
  const std::filesystem::path place = weakly_canonical(absolute(output), absent);
  for (std::filesystem::path up = place; up.has_relative_path(); up = up.parent_path()) {
    if (is_root_of_data(up))
      fail<UsageError>("--output lies in PostgreSQL's {}, and verify never writes there",
                       up.string());
    for (const std::filesystem::path& folder : folders) {
      if (equivalent(up, folder, absent))
        fail<UsageError>("--output lies in {}, and verify never writes there", folder.string());
    }
  }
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
  if (invocation.action == Action::verify) check_output_lies_outside(experiment.output, inputs);
  return invocation;
}

}  // namespace aiobench
