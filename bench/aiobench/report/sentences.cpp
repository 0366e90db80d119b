#include "aiobench/report/sentences.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "aiobench/config/parameters.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {
namespace {

using Verdict = Comparison::Verdict;

std::string listed(std::vector<std::string> items) {
  const std::string last = items.back();
  items.pop_back();
  return items.empty() ? last
                       : fmt::format("{}{} and {}", fmt::join(items, ", "),
                                     items.size() > 1 ? "," : "", last);
}

std::string best_is(const RankedLevels& ranked, std::string_view key) {
  const std::string& best = ranked.best().label;
  if (key != "method") return fmt::format("{}={} is", flag_of(key), best);
  return best + (best.ends_with("workers") ? " are" : " is");
}

std::string mean_note(const RankedLevels& ranked) {
  const std::size_t settings =
      std::ranges::max(ranked.ranking.best_against, {}, &Comparison::settings).settings;
  return settings < 2 ? "" : fmt::format(", by the geometric mean of {} settings", settings);
}

}  // namespace

std::string times_text(double ratio) { return fmt::format("{:.{}f}×", ratio, ratio < 1.2 ? 2 : 1); }

std::string relation(const Comparison& comparison, const std::string& other) {
  if (comparison.is_different())
    return fmt::format("{} as fast as {}", times_text(comparison.speed), other);
  if (comparison.verdict == Verdict::same) return "the same as " + other;
  return fmt::format("too noisy to tell from {} ({})", other, times_text(comparison.speed));
}

std::string subject_of(const Point& point, std::string_view key) {
  const Config& config = point.config;
  const WorkloadTraits& traits = config.workload->traits;
  std::string subject(traits.noun);
  if (config.direct && key != "direct") subject = "direct " + subject;
  if (traits.cache_states != CacheStates::none) {
    subject = fmt::format(
        "{} {}", config.cache == Cache::os ? "page-cached" : point.level("cache").label, subject);
  }
  if (point.level("stop_after").rank > 0) subject += " that stop early";
  if (key == "io_concurrency" && traits.shows_look_ahead)
    subject += " with " + point.level("method").label;
  return config.like_pg18 ? subject + " under PostgreSQL 18's limits" : subject;
}

std::string best_against_each(const RankedLevels& ranked, std::string_view key) {
  std::vector<std::string> relations;
  std::vector<std::string> unclear;
  for (std::size_t i = 0; i < ranked.levels.size(); ++i) {
    const Comparison& comparison = ranked.ranking.best_against[i];
    const std::string& label = ranked.levels[i].label;
    if (comparison.settings == 0) continue;
    if (comparison.verdict == Verdict::too_noisy) {
      unclear.push_back(fmt::format("{} ({})", label, times_text(comparison.speed)));
    } else {
      relations.push_back(relation(comparison, label));
    }
  }
  if (!unclear.empty())
    relations.push_back(fmt::format("too noisy to tell from {}", fmt::join(unclear, " or ")));
  if (relations.empty()) return {};
  return fmt::format("{} {}{}", best_is(ranked, key), listed(relations), mean_note(ranked));
}

const Level& least_enough(const RankedLevels& ranked) {
  const auto& comparisons = ranked.ranking.best_against;
  return ranked.levels[static_cast<std::size_t>(
      std::ranges::find(comparisons, Verdict::same, &Comparison::verdict) - comparisons.begin())];
}

std::string how_much_is_enough(const RankedLevels& ranked, std::string_view key) {
  const std::vector<Comparison>& comparisons = ranked.ranking.best_against;
  if (comparisons.empty() || comparisons[0].settings == 0) return best_against_each(ranked, key);
  std::string text =
      fmt::format("{} {}{}", best_is(ranked, key), relation(comparisons[0], ranked.levels[0].label),
                  mean_note(ranked));
  const Level& enough = least_enough(ranked);
  std::vector<std::string> unclear;
  for (std::size_t i = 1; ranked.levels[i - 1] != enough && ranked.levels[i] != enough; ++i) {
    if (comparisons[i].verdict == Verdict::too_noisy) unclear.push_back(ranked.levels[i].label);
  }
  if (enough != ranked.best() && enough != ranked.levels[0]) {
    text +=
        fmt::format("; {} is the least that is the same as {}", enough.label, ranked.best().label);
  }
  return unclear.empty() ? text
                         : fmt::format("{}; it is too noisy to tell whether {} would do", text,
                                       fmt::join(unclear, " or "));
}

}  // namespace aiobench
