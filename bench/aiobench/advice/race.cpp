#include "aiobench/advice/race.hpp"

#include <algorithm>
#include <numeric>

#include "aiobench/base/random.hpp"

namespace aiobench {
namespace {

using Standing = Candidate::Standing;
using Verdict = Comparison::Verdict;

std::vector<PairedTimes> paired(const Candidate& candidate, const Candidate& base) {
  std::vector<PairedTimes> scans;
  for (std::size_t scan = 0; scan < std::min(candidate.times.size(), base.times.size()); ++scan) {
    scans.push_back({candidate.times[scan], base.times[scan]});
  }
  return scans;
}

// A gain on one scan must not hide a loss on another.
void judge(Candidate& candidate, const Candidate& first, std::size_t challengers) {
  const std::vector<PairedTimes> scans = paired(candidate, first);
  const Correction correction{challengers, adaptive_looks};
  const Comparison mean = candidate.against_first = compare(scans, correction);
  bool seems_harmless = true;
  bool cannot_win = mean.interval && mean.interval->most <= margin;
  for (const PairedTimes& scan : scans) {
    const Comparison one = compare(std::span(&scan, 1), correction);
    seems_harmless &= one.speed >= 1 / margin;
    cannot_win |= one.verdict == Verdict::slower;
  }
  candidate.standing = mean.verdict == Verdict::faster && mean.speed > margin && seems_harmless
                           ? Standing::wins
                           : Standing::undecided;
  if (cannot_win) candidate.standing = Standing::loses;
}

// Judges those that are running, and chooses. True if more runs could not change that.
bool choose(Race& race) {
  std::vector<Candidate>& all = race.candidates;
  std::vector<std::size_t> winners;
  bool is_decided = true;
  for (std::size_t i = 1; i < all.size(); ++i) {
    if (!all[i].is_running) continue;
    judge(all[i], all[0], all.size() - 1);
    if (all[i].standing == Standing::wins) winners.push_back(i);
    all[i].is_running = all[i].standing != Standing::loses;
    is_decided &= all[i].standing != Standing::undecided;
  }
  race.chosen = 0;
  if (winners.empty()) return is_decided;
  const Ranking ranking = rank(winners.size(), adaptive_looks, [&](std::size_t a, std::size_t b) {
    return paired(all[winners[a]], all[winners[b]]);
  });
  const auto earliest = std::ranges::find_if(ranking.best_against, [](const Comparison& best) {
    return !best.is_different() || best.speed <= margin;
  });
  race.chosen = winners[static_cast<std::size_t>(earliest - ranking.best_against.begin())];
  return is_decided && ranking.is_decided();
}

void run_round(std::vector<Candidate>& candidates, const TimeScans& time_scans, std::size_t round) {
  std::vector<std::size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), 0);
  shuffle(order, round);
  for (const std::size_t index : order) {
    Candidate& candidate = candidates[index];
    if (!candidate.is_running || candidate.rounds() < round) continue;
    const std::vector<double> times = time_scans(candidate.config).value_or(std::vector<double>());
    if (candidate.times.empty()) candidate.times.resize(times.size());
    for (std::size_t scan = 0; scan < times.size(); ++scan)
      candidate.times[scan].push_back(times[scan]);
  }
}

}  // namespace

bool Race::is_inconclusive() const {
  const auto is_open = [](const Candidate& candidate) {
    return candidate.standing == Standing::undecided;
  };
  return chosen == 0 &&
         (candidates.size() < 2 || std::any_of(candidates.begin() + 1, candidates.end(), is_open));
}

Race run_race(std::string title, std::vector<Candidate> candidates, const TimeScans& time_scans,
              Deadline end) {
  Race race{std::move(title), std::move(candidates)};
  Seconds last_round{};
  for (std::size_t rounds = 0; now() + last_round < end;) {
    last_round = time_of([&] { run_round(race.candidates, time_scans, rounds); });
    if (race.candidates[0].rounds() < ++rounds) break;
    std::erase_if(race.candidates,
                  [](const Candidate& candidate) { return candidate.rounds() == 0; });
    if (std::ranges::count(planned_looks, rounds) > 0 && may_stop(rounds, choose(race)))
      return race;
  }
  if (race.candidates[0].rounds() == 0) race.candidates.clear();
  choose(race);
  return race;
}

}  // namespace aiobench
