#include "aiobench/run/rounds.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "aiobench/base/random.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/results/result_set.hpp"

namespace aiobench {
namespace {

// The results that are compared with each other. They run one after the other, so that a slow
// minute falls on all of them.
struct Group {
  std::vector<std::size_t> members;
  Seconds last_round{};
};

std::vector<Group> groups_of(std::span<const Result> results,
                             std::span<const std::string_view> keys) {
  std::map<std::vector<Level>, Group> by_setting;
  for (std::size_t i = 0; i < results.size(); ++i)
    by_setting[Point(results[i].config, results[i].data.number).levels_but(keys)].members.push_back(
        i);
  const auto groups = std::views::values(by_setting);
  return {groups.begin(), groups.end()};
}

// A resumed study may have done this round already, for some of the group.
bool needs_round(const Experiment& experiment, std::span<const Result> results, const Group& group,
                 std::size_t round) {
  if (round < experiment.runs) return true;
  std::vector<std::vector<double>> times;
  for (const std::size_t index : group.members) {
    if (!results[index].is_ok()) continue;
    times.push_back(results[index].compared_times());
    if (times.back().size() < round) return false;
    times.back().resize(round);
  }
  return experiment.adds_runs && times.size() > 1 &&
         !may_stop(round, rank(times, experiment.looks()).is_decided());
}

}  // namespace

void run_rounds(const Experiment& experiment, const RoundOptions& options, Runner& runner,
                std::span<Result> results, const Logger& logger) {
  std::vector<Group> groups = groups_of(results, options.keys);
  for (std::size_t round = 0; !interrupted; ++round) {
    const auto is_late = [&](const Group& group) {
      return round >= experiment.runs && now() + group.last_round > options.end;
    };
    std::erase_if(groups, [&](const Group& group) {
      return !needs_round(experiment, results, group, round) || is_late(group);
    });
    if (groups.empty()) break;
    // The first round keeps its order, since a lone run of a user's file warms it for the next.
    if (round > 0) shuffle(groups, random_bits(experiment.seed, round));
    for (Group& group : groups) {
      if (is_late(group)) continue;
      if (round > 0) shuffle(group.members, random_bits(round, group.members[0]));
      group.last_round = time_of([&] {
        for (const std::size_t index : group.members) {
          Result& result = results[index];
          if (interrupted || !result.can_run() || result.runs.size() > round) continue;
          logger.progress(fmt::format("round {}, [{}/{}] {}", round + 1, &group - groups.data() + 1,
                                      groups.size(), describe_run(result.config)));
          runner.run_once(result);
        }
      });
    }
    options.after_round(round);
  }
  logger.progress({});
}

std::uint64_t size_to_fit(Experiment experiment, Seconds limit, Logger& logger) {
  constexpr std::uint64_t trial_bytes = std::uint64_t{16} << 20;
  // Preparing the caches and the pool for a run takes about twice as long as the run.
  constexpr double with_preparation = 3;
  std::uint64_t bytes = std::exchange(experiment.size_bytes, trial_bytes);
  experiment.unnamed_data = true;
  Runner runner(experiment, logger);
  double seconds_per_byte = 0;
  const Seconds trial = time_of([&] {
    for (Result& result : runner.prepare(experiment.configs)) {
      if (const std::optional<Metrics> run = runner.run_once(result))
        seconds_per_byte += with_preparation * run->seconds / trial_bytes;
    }
  });
  const Seconds room = std::max(limit - trial, limit / 4);
  while (bytes > trial_bytes && static_cast<double>(bytes) * seconds_per_byte > room.count())
    bytes /= 2;
  return bytes;
}

}  // namespace aiobench
