#include "aiobench/advice/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "aiobench/config/parameters.hpp"
#include "aiobench/config/sweep.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/workspace.hpp"
#include "aiobench/postgres/cluster.hpp"
#include "aiobench/postgres/settings.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/run/rounds.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

using pageio::Method;

// The present setting, and then `config` with each of these values.
std::vector<Candidate> varied(const Config& config, std::string_view key,
                              const std::vector<const char*>& values) {
  std::vector<Candidate> candidates{{label_of(key, config), config}};
  for (const char* value : values) {
    candidates.push_back({value, config});
    std::ranges::find(parameters(), key, &Parameter::key)->parse(candidates.back().config, value);
    if (values_of(candidates.back().config) == values_of(config)) candidates.pop_back();
  }
  return candidates;
}

// `workers` has the best number of those. PostgreSQL's direct I/O is only for debugging.
std::vector<Candidate> methods_to_try(const Config& defaults, const Config& workers) {
  const bool pg18 = defaults.like_pg18;
  std::vector<Candidate> candidates = varied(defaults, "method", {pg18 ? "io_uring" : "sync"});
  candidates[0].name = contender(defaults);
  if (values_of(workers) != values_of(defaults))
    candidates.insert(candidates.begin() + 1, {contender(workers), workers});
  if (pg18) {
    // The server's default depth is low, and can hide which method is best.
    const auto deepened = [](Candidate each) {
      each.config.io_concurrency = 64;
      return Candidate{each.name + ", 64 deep", each.config};
    };
    const Candidate ring = candidates.back();
    candidates.insert(candidates.end(), {deepened({contender(workers), workers}), deepened(ring)});
    // It comes last, since the earliest of equals is chosen.
    const Candidate sync = varied(defaults, "method", {"sync"}).back();
    std::ranges::copy(std::array{sync, deepened(sync)}, std::back_inserter(candidates));
    return candidates;
  }
  for (const Method method : {Method::io_uring, Method::worker}) {
    Config direct = defaults;
    direct.method = method;
    direct.direct = true;
    candidates.push_back({contender(direct) + ", direct", direct});
  }
  return candidates;
}

std::vector<Config> scans_of(Config config, std::span<const std::string> names) {
  std::vector<Config> scans;
  for (const std::string& name : names) {
    config.workload = workload_named(name);
    config.workload->constrain(scans.emplace_back(config));
  }
  return scans;
}

// False once the time is up.
bool begin_scan(const Config& scan, Deadline end, const Logger& logger) {
  check_interrupted();
  logger.progress(
      fmt::format("{:.0f} seconds left: {}", (end - now()).count(), describe_run(scan)));
  return now() < end;
}

void tune_pageio(Advice& advice, const Experiment& experiment, Deadline end, Logger& logger) {
  make_data_files(experiment, logger);
  Runner runner(experiment, logger);
  const auto time_scans = [&](const Config& config) -> std::optional<std::vector<double>> {
    std::vector<double> times;
    for (Result& scan : runner.prepare(scans_of(config, advice.scans))) {
      const std::optional<Metrics> run =
          begin_scan(scan.config, end, logger) ? runner.run_once(scan) : std::nullopt;
      if (scan.status == Result::Status::failed) fail("cannot tune: {}", scan.reason);
      if (!run) return std::nullopt;
      times.push_back(run->seconds);
    }
    return times;
  };
  const ConditionsMeter meter(experiment.directory);
  choose_settings(advice, time_scans, end);
  advice.conditions = meter.finish(logger);
}

void tune_postgres(Advice& advice, const Experiment& experiment,
                   const std::filesystem::path& installation, Deadline end, Logger& logger) {
  defer_signals({SIGINT, SIGTERM, SIGHUP, SIGPIPE});
  const Workspace workspace(experiment.directory);
  logger.progress("making a scratch cluster");
  Postgres postgres(installation, workspace.path, advice.size_bytes / Postgres::page_bytes);
  advice.postgres_version = postgres.version();
  // PostgreSQL 19 starts workers as it needs them, up to a greatest number.
  if (!postgres.default_of("io_workers")) advice.workers_setting = "io_max_workers";
  const auto default_of = [&](const std::string& name) {
    const std::optional<std::string> value = postgres.default_of(name);
    if (!value)
      fail("PostgreSQL {} has no setting {}: use a later aiobench", postgres.version(), name);
    return *value;
  };
  advice.defaults.workers = std::stoul(default_of(advice.workers_setting));
  advice.defaults.io_concurrency = std::stoul(default_of("effective_io_concurrency"));
  const std::string parallel = "max_parallel_workers_per_gather";
  const auto time_scans = [&](const Config& config) -> std::optional<std::vector<double>> {
    const std::vector<Config> scans = scans_of(config, advice.scans);
    if (!begin_scan(scans[0], end, logger)) return std::nullopt;
    Settings settings;
    for (const PostgresSetting& setting : postgres_settings_of(config, advice.workers_setting))
      settings.push_back(setting.name + '=' + setting.value);
    if (config.parallel_query) settings.push_back(parallel + '=' + default_of(parallel));
    try {
      postgres.start(settings, config.clients);
    } catch (const Postgres::DoesNotStart& refusal) {
      if (config.method != Method::io_uring)
        throw;  // Only that depends on the build and the kernel.
      logger.say(fmt::format("skipped: {}", refusal.what()));
      return std::nullopt;
    }
    std::vector<double> times;
    for (const PlanNode scan : {PlanNode::seq_scan, PlanNode::bitmap_scan}) {
      postgres.make_cold();
      times.push_back(postgres.time(scan).wall.count());
    }
    postgres.stop();
    return times;
  };
  const ConditionsMeter meter(experiment.directory);
  choose_settings(advice, time_scans, end);
  advice.conditions = meter.finish(logger);
}

// The one that seems fastest, of those after the first that `is_wanted`. Null if there is none.
template <class IsWanted>
const Candidate* likeliest_in(const Race& race, IsWanted is_wanted) {
  const Candidate* best = nullptr;
  for (const Candidate& each : race.candidates | std::views::drop(1)) {
    if (is_wanted(each.config) &&
        (best == nullptr || each.against_first.speed > best->against_first.speed))
      best = &each;
  }
  return best;
}

// The races so far had no parallel query, and mostly one client. A busy server may rank the methods
// otherwise, so the advice must hold its own there against the defaults and the runner-up.
void confirm_under_load(Advice& advice, const Race& of_methods, const TimeScans& time_scans,
                        Deadline end) {
  constexpr std::uint32_t least_clients = 4;
  std::vector<Candidate> all{{"defaults", advice.defaults}};
  const bool is_tuned = advice.outcome == Advice::Outcome::change;
  if (is_tuned) all.push_back({"tuned", advice.settings});
  const auto is_other = [&](const Config& config) {
    return config.method != advice.settings.method;
  };
  if (const Candidate* second = likeliest_in(of_methods, is_other))
    all.push_back({"runner-up: " + second->name, second->config});
  const std::uint32_t clients = std::max(advice.defaults.clients, least_clients);
  for (Candidate& each : all) {
    each.config.clients = clients;
    each.config.parallel_query = true;
  }
  const Race& race = advice.races.emplace_back(run_race(
      fmt::format("{} clients, parallel query", clients), std::move(all), time_scans, end));
  const bool has_tuned =
      is_tuned && race.candidates.size() > 1 && race.candidates[1].name == "tuned";
  if (race.chosen > 0 && (!has_tuned || race.chosen > 1)) {
    advice.outcome = Advice::Outcome::change;
    advice.settings = race.candidates[race.chosen].config;
    advice.gain = race.candidates[race.chosen].against_first;
  } else if (has_tuned && race.candidates[1].against_first.verdict == Comparison::Verdict::slower &&
             race.candidates[1].against_first.speed < 1 / margin) {
    advice.outcome = Advice::Outcome::inconclusive;
    advice.settings = advice.defaults;
  }
}

}  // namespace

void choose_settings(Advice& advice, const TimeScans& time_scans, Deadline last) {
  const bool pg18 = advice.defaults.like_pg18;
  const Deadline end = pg18 ? now() + ((last - now()) * 0.75) : last;
  // Each race has that share of the time which is left.
  const auto choose = [&](const char* title, std::vector<Candidate> candidates, double share) {
    const Config present = candidates[0].config;
    const Race& race = advice.races.emplace_back(
        run_race(title, std::move(candidates), time_scans, now() + ((end - now()) * share)));
    return race.chosen == 0 ? present : race.candidates[race.chosen].config;
  };
  Config best = advice.defaults;
  best.method = Method::worker;
  best = choose(
      "Workers",
      varied(best, "workers", pg18 ? std::vector{"6", "12", "32"} : std::vector{"3", "12", "32"}),
      0.2);
  // A number that only seemed better gets a second chance among the methods.
  const auto any = [](const Config& /*config*/) { return true; };
  if (const Candidate* likeliest = likeliest_in(advice.races.back(), any);
      advice.races.back().chosen == 0 && likeliest != nullptr &&
      likeliest->against_first.speed > margin)
    best = likeliest->config;
  best = choose("Method", methods_to_try(advice.defaults, best), 0.4);
  const Race of_methods = advice.races.back();
  best = choose("I/O concurrency",
                varied(best, "io_concurrency",
                       pg18 ? std::vector{"16", "32", "64"} : std::vector{"16", "64", "1024"}),
                0.35);
  // If nothing has changed so far, no time need be kept for the last race.
  const bool is_changed = values_of(best) != values_of(advice.defaults);
  best = choose("Combine limit", varied(best, "combine_limit", {"32KiB", "512KiB"}),
                is_changed ? 0.45 : 0.7);

  // Whoever wins a race has had some luck in it, so the gain is measured again.
  advice.settings = advice.defaults;
  if (values_of(best) != values_of(advice.defaults)) {
    advice.settings =
        choose("Against the defaults", {{"defaults", advice.defaults}, {"tuned", best}}, 1);
  }
  if (values_of(advice.settings) != values_of(advice.defaults)) {
    advice.outcome = Advice::Outcome::change;
    advice.gain = advice.races.back().candidates[1].against_first;
  }
  if (pg18) confirm_under_load(advice, of_methods, time_scans, last);
  if (advice.outcome == Advice::Outcome::change) return;
  if (std::ranges::none_of(advice.races, &Race::is_inconclusive) &&
      values_of(best) == values_of(advice.defaults)) {
    advice.outcome = Advice::Outcome::keep_defaults;
  } else if (const Candidate* likeliest = likeliest_in(of_methods, any);
             likeliest != nullptr && likeliest->against_first.speed > margin) {
    advice.likeliest = *likeliest;
  }
}

Advice tune(Experiment experiment, const TuneOptions& options, Logger& logger) {
  const Deadline end = now() + (options.budget * 0.96);  // The last run may overshoot.
  const bool pg18 = !options.postgres.empty();
  Advice advice{.defaults = expand({{"like", pg18 ? "pg18" : "none"},
                                    {"method", pg18 ? "worker" : "automatic"},
                                    {"scan", "seq"},
                                    {"cache", "cold"},
                                    {"clients", label_of("clients", experiment.configs[0])}})[0],
                .scans = {"seq", "bitmap"}};
  if (!pg18) advice.scans.emplace_back("index");  // None of PostgreSQL 18's settings reaches those.
  experiment.configs = scans_of(advice.defaults, advice.scans);
  experiment.unnamed_data = true;
  if (options.may_shrink) {
    // Sixteen candidates need about ten rounds each. A real server must also be started for each.
    const Seconds for_a_round = options.budget / (options.postgres.empty() ? 120 : 400);
    experiment.size_bytes = size_to_fit(experiment, for_a_round, logger);
  }
  advice.size_bytes = experiment.size_bytes;

  if (options.postgres.empty()) {
    tune_pageio(advice, experiment, end, logger);
  } else {
    tune_postgres(advice, experiment, options.postgres, end, logger);
  }
  logger.progress({});
  return advice;
}

}  // namespace aiobench
