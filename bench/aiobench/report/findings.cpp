#include "aiobench/report/findings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "aiobench/config/parameters.hpp"
#include "aiobench/formats/miss_curve.hpp"
#include "aiobench/study/studies.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {
namespace {

using namespace std::string_view_literals;

// The first are for speed. The others are for safety, whose price is shown and never advised on.
constexpr std::array speed_keys{
    "method"sv, "io_concurrency"sv, "block_size"sv, "prealloc"sv, "work_mem"sv,         "direct"sv,
    "pool"sv,   "combine_limit"sv,  "max_gap"sv,    "ordered"sv,  "background_writer"sv};
constexpr std::array safety_keys{"checksum"sv, "repair"sv, "commit_sync"sv, "checkpoint_every"sv,
                                 "checkpoint_rate"sv};

// More of these costs memory or depth, so the least that is enough is advised.
constexpr std::array costly_keys{"io_concurrency"sv, "prealloc"sv, "work_mem"sv, "pool"sv};

// The workload and its cache state, such as "cold sequential scans", for a finding about `key`.
std::string subject_of(const Point& point, std::string_view key) {
  const Config& config = point.config;
  const WorkloadTraits& traits = config.workload->traits;
  std::string subject(traits.noun);
  if (config.direct && key != "direct") subject = "direct " + subject;
  if (traits.cache_states != CacheStates::none)
    subject =
        (config.cache == Cache::os ? "page-cached" : point.level("cache").label) + ' ' + subject;
  if (config.stop_after > 0 && key != "stop_after") subject += " that stop early";
  return config.like_pg18 && key != "like" ? subject + " under PostgreSQL 18's limits" : subject;
}

// In the order of the workloads. Under `asis`, each run found another cache.
std::vector<Points> by_subject(const ResultSet& results, std::string_view key) {
  std::map<std::tuple<bool, bool, Cache, Level, std::string>, Points> groups;
  for (const Point& point : results.points) {
    const Config& config = point.config;
    if (config.cache == Cache::asis && !config.direct) continue;
    groups[{config.like_pg18 && key != "like", config.stop_after > 0 && key != "stop_after",
            config.cache, point.level("scan"), subject_of(point, key)}]
        .push_back(&point);
  }
  const auto values = std::views::values(groups);
  return {values.begin(), values.end()};
}

// Sequential requests of different sizes are compared by their bandwidth, and others by their rate.
// More clients or another query visit other numbers of pages.
Per unit_of(const Points& points, std::string_view key) {
  const WorkloadTraits& traits = points[0]->config.workload->traits;
  if (traits.measures == Measures::operations) return Per::operation;
  if (key == "block_size") {
    const bool is_stream = traits.measures == Measures::iops && traits.name.starts_with("seq");
    return is_stream ? Per::byte : Per::run;
  }
  const auto has_pages = [](const Point* point) { return point->pages > 0; };
  const bool changes_visits = key == "clients" || std::ranges::count(keys_of_visits, key) > 0;
  return changes_visits && std::ranges::all_of(points, has_pages) ? Per::visit : Per::run;
}

// Nothing unless two of its values were run with the same other settings.
std::optional<RankedLevels> ranked_by(const Points& points, std::string_view key,
                                      std::size_t looks) {
  if (levels_of(points, key).size() < 2) return std::nullopt;
  RankedLevels ranked = rank_levels(points, key, looks, unit_of(points, key));
  const bool has_pair = std::ranges::any_of(ranked.ranking.best_against, &Comparison::settings);
  return has_pair ? std::optional(std::move(ranked)) : std::nullopt;
}

std::string setting(std::string_view key, const Level& level) {
  return key == "method" ? level.label : flag_of(key) + '=' + level.label;
}

// The best is the luckiest of many, so a value that seems as good, and is not shown to be worse, is
// enough. To ask for proof that it is the same would favour the values that had the most runs.
std::string advice_on(const RankedLevels& ranked, std::string_view key, const std::string& where) {
  const std::vector<Comparison>& against = ranked.ranking.best_against;
  const auto place = [&](auto found) { return static_cast<std::size_t>(found - against.begin()); };
  const std::size_t worst = place(std::ranges::max_element(against, {}, [](const Comparison& each) {
    return std::pair(each.is_different(), each.speed);
  }));
  if (!against[worst].is_different()) {
    if (ranked.ranking.is_decided())
      return fmt::format("Use the default {}: on {}, it makes no difference.", flag_of(key), where);
    return fmt::format("{} seems the best on {}, but the runs are too noisy to show it.",
                       setting(key, ranked.levels[ranked.ranking.best]), where);
  }
  const bool is_costly = std::ranges::count(costly_keys, key) > 0;
  const std::size_t chosen =
      !is_costly ? ranked.ranking.best
                 : place(std::ranges::find_if(
                       against, [](const Comparison& each) { return each.speed <= margin; }));
  if (chosen == worst)
    return fmt::format("{} is enough: on {}, more gains less than a tenth.",
                       setting(key, ranked.levels[chosen]), where);
  Cells peers;
  for (std::size_t i = 0; i < against.size(); ++i) {
    if (!is_costly && i != chosen && !against[i].is_different())
      peers.push_back(ranked.levels[i].label);
  }
  return fmt::format("{}: on {}, that is {:.2f} times as fast as {}{}{}.",
                     is_costly ? setting(key, ranked.levels[chosen]) + " is enough"
                               : "Use " + setting(key, ranked.levels[chosen]),
                     where, against[worst].speed / against[chosen].speed,
                     ranked.levels[worst].label,
                     peers.empty() ? "" : ", and was not shown to beat ", fmt::join(peers, " or "));
}

Finding finding_of(const Points& points, std::string_view key, const RankedLevels& ranked) {
  constexpr std::array measures{"time", "time for a byte", "time for a visit",
                                "time for an operation"};
  Finding finding{
      key,
      fmt::format("{}, on {}:", flag_of(key), subject_of(*points[0], key)),
      {{"value", measures.at(static_cast<std::size_t>(unit_of(points, key))), "interval", ""}}};
  for (std::size_t i = 0; i < ranked.levels.size(); ++i) {
    const Comparison& best = ranked.ranking.best_against[i];
    const bool is_best = i == ranked.ranking.best;
    const std::string verdict = best.is_different() ? "slower" : name_of(best.verdict);
    if (is_best || best.settings > 0) {
      finding.rows.push_back({ranked.levels[i].label, fmt::format("{:.2f}x", best.speed),
                              interval_text(best), is_best ? "fastest" : verdict});
    }
  }
  return finding;
}

std::string text_of(const Finding& finding) {
  return fmt::format("\n{}{}", finding.title, render_rows(finding.rows, 1));
}

}  // namespace

std::vector<Finding> findings_of(const ResultSet& results) {
  std::vector<Finding> all;
  for (const Parameter& parameter : parameters()) {
    const std::string_view key = parameter.key;
    if (key == "scan" || key == "cache" || key == "workers") continue;
    for (const Points& points : by_subject(results, key)) {
      if (const std::optional<RankedLevels> ranked = ranked_by(points, key, results.looks))
        all.push_back(finding_of(points, key, *ranked));
    }
  }
  return all;
}

std::vector<std::string> answer_of(const ResultSet& results) {
  if (results.curve) return answer_of(*results.curve);
  const auto study = std::ranges::find(studies(), results.provenance.study, &Study::name);
  std::vector<std::string> sentences;
  for (const std::string_view key : speed_keys) {
    if (study != studies().end() && key != study->key) continue;
    std::vector<Points> subjects = by_subject(results, key);
    // One method serves all workloads, so it is judged on them all.
    for (; key == "method" && subjects.size() > 1; subjects.pop_back()) {
      if (subjects.back()[0]->config.like_pg18 != subjects[0][0]->config.like_pg18) continue;
      subjects[0].insert(subjects[0].end(), subjects.back().begin(), subjects.back().end());
    }
    for (const Points& points : subjects) {
      const std::optional<RankedLevels> ranked = ranked_by(points, key, results.looks);
      if (!ranked || points[0]->config.stop_after > 0) continue;
      const bool is_one = subject_of(*points[0], key) == subject_of(*points.back(), key);
      sentences.push_back(advice_on(
          *ranked, key, is_one ? subject_of(*points[0], key) : "the mean of all the runs"));
    }
  }
  return sentences;
}

std::vector<std::string_view> swept_choices(std::span<const Config> configs) {
  std::vector<std::string_view> keys{"method"};
  for (const Parameter& parameter : parameters()) {
    const auto differs = [&](const Config& config) {
      return parameter.value(config) != parameter.value(configs[0]);
    };
    if (std::ranges::count(speed_keys, parameter.key) +
                std::ranges::count(safety_keys, parameter.key) >
            0 &&
        std::ranges::any_of(configs, differs))
      keys.push_back(parameter.key);
  }
  return keys;
}

std::string summary_text(const ResultSet& results) {
  std::string text;
  for (const Finding& finding : findings_of(results))
    text += finding.key == "method" ? "" : text_of(finding);
  const std::vector<std::string> answer = answer_of(results);
  return answer.empty() ? text : fmt::format("{}\n{}\n", text, fmt::join(answer, "\n"));
}

std::string study_text(const ResultSet& results) {
  std::string text = fmt::format("{}\n", fmt::join(answer_of(results), "\n"));
  for (const Finding& finding : findings_of(results)) text += text_of(finding);
  return text;
}

}  // namespace aiobench
