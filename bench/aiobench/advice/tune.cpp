#include "aiobench/advice/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "aiobench/base/units.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/config/sweep.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/run/runner.hpp"
#include "aiobench/study/estimate.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

using pageio::Method;
using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

constexpr std::array tuned_scans{"seq", "bitmap", "index"};
constexpr std::size_t max_rounds = 9;

Deadline now() { return std::chrono::steady_clock::now(); }

struct Candidate {
  std::string name;
  Config config;
  std::vector<Result> scans{};
  std::vector<double> rounds{};  // For each, the geometric mean of the scans' times.

  [[nodiscard]] Spread time() const {
    std::vector sorted = rounds;
    std::ranges::sort(sorted);
    const std::size_t outliers = sorted.size() / 5;
    return {sorted[sorted.size() / 2], sorted[outliers], sorted[sorted.size() - 1 - outliers]};
  }
};

std::vector<Config> scans_of(Config config) {
  std::vector<Config> scans;
  for (const char* name : tuned_scans) {
    config.workload = workload_named(name);
    config.workload->constrain(scans.emplace_back(config));
  }
  return scans;
}

// `base` with each of a parameter's values.
std::vector<Candidate> varied(const Config& base, std::string_view key,
                              std::initializer_list<const char*> values) {
  std::vector<Candidate> candidates;
  for (const char* value : values) {
    candidates.push_back({value, base});
    std::ranges::find(parameters(), key, &Parameter::key)->parse(candidates.back().config, value);
  }
  return candidates;
}

std::vector<Candidate> methods_to_try(Config base) {
  std::vector<Candidate> candidates = varied(base, "method", {"sync", "io_uring", "worker"});
  if (base.like_pg18) return candidates;  // Its direct I/O is only for debugging.
  base.direct = true;
  for (Candidate& direct : varied(base, "method", {"io_uring", "worker"})) {
    candidates.push_back({direct.name + ", direct", direct.config});
  }
  return candidates;
}

// Settles one parameter after another, and keeps the evidence.
class Tuner {
 public:
  Tuner(const Experiment& experiment, Logger& logger, Deadline end)
      : logger_(logger), runner_(experiment, logger), end_(end) {}

  // They take turns for `share` of the time that is left. Returns those that finished a round.
  std::vector<Candidate> race(std::vector<Candidate> candidates, double share) {
    const Deadline end = now() + ((end_ - now()) * share);
    for (Candidate& candidate : candidates)
      candidate.scans = runner_.prepare(scans_of(candidate.config));
    Seconds last_round{};
    for (std::size_t round = 0; round < max_rounds && now() + last_round < end; ++round) {
      last_round = time_of([&] {
        for (Candidate& candidate : candidates) run_round(candidate);
      });
    }
    std::erase_if(candidates, [](const Candidate& candidate) { return candidate.rounds.empty(); });
    return candidates;
  }

  // The candidates go from the cheapest to the dearest. Without time for any, `config` stays.
  void choose(Config& config, const char* title, std::vector<Candidate> candidates, double share) {
    candidates = race(std::move(candidates), share);
    if (candidates.empty()) return;
    std::vector<Spread> times;
    times.reserve(candidates.size());
    for (const Candidate& candidate : candidates) times.push_back(candidate.time());
    const std::size_t chosen = cheapest_near_best(times);
    config = candidates[chosen].config;
    record(title, candidates, chosen);
  }

  void record(const char* title, std::span<const Candidate> candidates, std::size_t chosen) {
    evidence += fmt::format("\n{:<20}{:>8}{:>8}{:>8}{:>8}  range    runs\n", title, "seq", "bitmap",
                            "index", "mean");
    for (const Candidate& candidate : candidates) {
      evidence +=
          fmt::format("{} {:<18}", &candidate == &candidates[chosen] ? '>' : ' ', candidate.name);
      for (const Result& scan : candidate.scans)
        evidence += fmt::format("{:8.1f}", 1000 * scan.seconds().median);
      const auto [median, least, most] = candidate.time();
      evidence += fmt::format("{:8.1f}  {:<9}{:4}\n", 1000 * median,
                              fmt::format("{:.0f}-{:.0f}", 1000 * least, 1000 * most),
                              candidate.rounds.size());
    }
  }

  std::string evidence;

 private:
  void run_round(Candidate& candidate) {
    std::vector<Spread> times;
    for (Result& scan : candidate.scans) {
      if (scan.status == Result::Status::failed) fail("cannot tune: {}", scan.reason);
      if (!scan.can_run() || now() >= end_) return;
      logger_.progress(fmt::format("{:.0f} seconds left: {}", (end_ - now()).count(),
                                   describe_run(scan.config)));
      const std::optional<Metrics> run = runner_.run_once(scan);
      if (!run) return;
      times.push_back({run->seconds, 1, 1});
    }
    candidate.rounds.push_back(mean_of(times).median);
  }

  Logger& logger_;
  Runner runner_;
  const Deadline end_;
};

std::string as_options(const Config& config) {
  const bool counts_workers = config.method == Method::worker && config.workers;
  return fmt::format(
      "  PoolOptions pool{{.io = {{.method = Method::{}{}}}}};\n"
      "  FileOptions file{{.direct = {}}};\n"
      "  StreamOptions stream{{.io_concurrency = {}, .combine_limit_bytes = {} << 10}};\n{}",
      to_string(config.method),
      counts_workers ? fmt::format(", .io_workers = {}", *config.workers) : "", config.direct,
      config.io_concurrency.value_or(pageio::StreamOptions().io_concurrency),
      config.combine_limit_bytes >> 10,
      config.direct
          ? "\nDirect I/O gets no help from the page cache, so give the pool most of the memory.\n"
          : "");
}

std::string as_postgres_settings(const Config& config) {
  return fmt::format(
      "  io_method = {}\n  io_workers = {}{}\n  effective_io_concurrency = {}\n  io_combine_limit "
      "= {}kB\n\n"
      "This comes from a model of PostgreSQL 18's I/O, not from a run of it. Confirm it with your "
      "own queries.\n",
      to_string(config.method), config.workers.value_or(0),
      config.method == Method::worker ? "" : "  # unused with this method", queue_depth(config),
      config.combine_limit_bytes >> 10);
}

void choose_settings(Tuner& tuner, Config& best) {
  const bool pg18 = best.like_pg18;
  tuner.choose(best, "Method", methods_to_try(best), 0.3);
  if (best.method == Method::worker) {
    tuner.choose(best, "Workers",
                 pg18 ? varied(best, "workers", {"3", "6", "12", "32"})
                      : varied(best, "workers", {"auto", "3", "12", "32"}),
                 0.25);
  }
  tuner.choose(best, "Depth",
               varied(best, "io_concurrency", {"16", "32", "64", "128", "256", "512"}), 0.45);
  // More would need PostgreSQL's io_max_combine_limit raised too.
  tuner.choose(best, "Merge limit",
               pg18 ? varied(best, "combine_limit", {"32KiB", "64KiB", "128KiB"})
                    : varied(best, "combine_limit", {"64KiB", "128KiB", "256KiB", "1MiB"}),
               0.55);
}

// On fresh runs, since whoever wins a race has had some luck in it.
std::string confirm(Tuner& tuner, Config& best, const Config& usual) {
  const std::vector last = tuner.race({{"defaults", usual}, {"tuned", best}}, 1);
  if (last.size() < 2)
    return "There was no time to compare this with the defaults: raise --budget.";
  const double gain = last[0].time().median / last[1].time().median;
  const bool gains = gain > 1 && !last[0].time().ties_with(last[1].time());
  tuner.record("Against the defaults", last, gains ? 1 : 0);
  if (gains)
    return fmt::format("That is {:.2f} times as fast as the defaults on cold scans.", gain);
  best = usual;
  return fmt::format(
      "These are the defaults: the tuned settings, at {:.2f} times their speed, did not beat "
      "them by more than the noise.",
      gain);
}

}  // namespace

std::size_t cheapest_near_best(std::span<const Spread> times) {
  const Spread best = std::ranges::min(times, {}, &Spread::median);
  const auto is_near = [&](const Spread& time) {
    return best.ties_with({time.median, time.median, time.median});
  };
  return static_cast<std::size_t>(std::ranges::find_if(times, is_near) - times.begin());
}

std::string tune(Experiment experiment, Seconds budget, Logger& logger) {
  const Deadline end = now() + (budget * 0.96);  // The last run may overshoot.
  const bool pg18 = experiment.configs[0].like_pg18;
  const Config usual = expand({{"like", pg18 ? "pg18" : "none"},
                               {"method", pg18 ? "worker" : "automatic"},
                               {"scan", "seq"},
                               {"cache", "cold"}})[0];
  experiment.configs = scans_of(usual);
  experiment.unnamed_data = true;
  // Twenty candidates need a few rounds each, and most are faster than this estimate.
  experiment.size_bytes =
      Estimator(experiment).size_to_fit(experiment.configs, experiment.size_bytes, budget / 40);
  make_data_files(experiment, logger);

  Tuner tuner(experiment, logger, end);
  Config best = usual;
  choose_settings(tuner, best);
  logger.progress({});
  if (tuner.evidence.empty()) fail("nothing could be measured within the budget: raise --budget");
  const std::string gain = confirm(tuner, best, usual);
  logger.progress({});
  return fmt::format(
      "Recommended for {}:\n\n{}\n{}\n\nThe evidence: cold scans of {}, in ms. Of the settings "
      "within noise of "
      "the best, the cheapest is chosen.\n{}",
      experiment.directory.string(), pg18 ? as_postgres_settings(best) : as_options(best), gain,
      format_size(experiment.size_bytes), tuner.evidence);
}

}  // namespace aiobench
