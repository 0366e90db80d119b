#include "aiobench/report/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "aiobench/config/parameters.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {
namespace {

// The parameters that a user chooses. The others describe the workload.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> topics{{
    {"method", "Method"},
    {"io_concurrency", "Depth"},
    {"block_size", "Page size"},
    {"prealloc", "Preallocation"},
    {"work_mem", "Memory for spills"},
    {"direct", "Direct I/O"},
    {"pool", "Pool size"},
    {"combine_limit", "Merging"},
    {"max_gap", "Gaps"},
    {"ordered", "Order"},
    {"background_writer", "Background writer"},
    {"checksum", "Checksum"},
}};

// Two sides, on the settings that both were run with.
struct Comparison {
  void add(const Point& point, const Point& base) {
    times.push_back(point.seconds);
    base_times.push_back(base.seconds);
  }
  [[nodiscard]] bool is_tie() const { return mean_of(times).ties_with(mean_of(base_times)); }
  [[nodiscard]] double speed() const { return mean_of(base_times).median / mean_of(times).median; }

  std::vector<Spread> times;
  std::vector<Spread> base_times;
};

std::string times_text(double ratio) { return fmt::format("{:.{}f}×", ratio, ratio < 1.2 ? 2 : 1); }

std::string mean_note(const Comparison& comparison) {
  return comparison.times.size() == 1
             ? ""
             : fmt::format(" (geometric mean of {} settings)", comparison.times.size());
}

Comparison compare_levels(const Points& points, std::string_view key, const Level& level,
                          const Level& base) {
  std::map<std::vector<Level>, const Point*> bases;
  for (const Point* point : points) {
    if (point->level(key) == base) bases[point->levels_but({key})] = point;
  }
  Comparison comparison;
  for (const Point* point : points) {
    if (point->level(key) != level) continue;
    if (const auto match = bases.find(point->levels_but({key})); match != bases.end()) {
      comparison.add(*point, *match->second);
    }
  }
  return comparison;
}

// What a sentence about `key` is on. Points with the same one are taken together.
std::string subject_of(const Point& point, std::string_view key) {
  const Config& config = point.config;
  const WorkloadTraits& traits = config.workload->traits;
  std::string subject(traits.noun);
  if (config.direct && key != "direct") subject = "direct " + subject;
  if (traits.cache_states != CacheStates::none) {
    subject = fmt::format(
        "{} {}", config.cache == Cache::os ? "page-cached" : point.level("cache").label, subject);
  }
  if (key == "io_concurrency" && traits.shows_look_ahead)
    subject += " with " + point.level("method").label;
  return config.like_pg18 ? subject + " under PostgreSQL 18's limits" : subject;
}

class Sentence {
 public:
  Sentence(const Points& points, std::string_view key)
      : key_(key),
        subject_(subject_of(*points[0], key)),
        in_iops_(points[0]->config.workload->traits.measures == Measures::iops) {
    const std::vector<Level> levels = levels_of(points, key);
    const auto usual = std::ranges::find(levels, "8KiB", &Level::label);
    base_ = key == "block_size" && usual != levels.end() ? *usual : levels[0];
    for (const Level& level : levels) {
      Comparison comparison = compare_levels(points, key, level, base_);
      if (level != base_ && !comparison.times.empty())
        rivals_.emplace_back(level, std::move(comparison));
    }
  }

  // Empty if there was nothing to compare.
  [[nodiscard]] std::string text(const Points& points) const {
    if (rivals_.empty()) return {};
    // The fastest of those that differ from the base leads.
    const Rival& best = *std::ranges::max_element(rivals_, {}, [](const Rival& rival) {
      return std::pair(!rival.second.is_tie(), rival.second.speed());
    });
    if (best.second.is_tie()) {
      std::vector labels{name(base_)};
      for (const Rival& rival : rivals_) labels.push_back(rival.first.label);
      return fmt::format("A tie on {}: {}{}.", subject_, fmt::join(labels, ", "),
                         mean_note(best.second));
    }
    std::string text = fmt::format("{} {} on {}", verdict(best, true), name(base_), subject_);
    const auto is_enough = [&](const Rival& rival) {
      const Comparison against_best = compare_levels(points, key_, rival.first, best.first);
      return !against_best.times.empty() && against_best.is_tie();
    };
    if (key_ != "io_concurrency") {
      for (const Rival& rival : rivals_) {
        if (&rival != &best) text += "; " + verdict(rival, false);
      }
    } else if (const Rival& least = *std::ranges::find_if(rivals_, is_enough); &least != &best) {
      text +=
          fmt::format("; {} is the least that ties with {}", least.first.label, best.first.label);
    }
    return text + mean_note(best.second) + '.';
  }

 private:
  using Rival = std::pair<Level, Comparison>;

  [[nodiscard]] std::string name(const Level& level) const {
    return key_ == "method" ? level.label : fmt::format("{}={}", flag_of(key_), level.label);
  }

  [[nodiscard]] std::string verdict(const Rival& rival, bool leads) const {
    const auto& [level, comparison] = rival;
    const std::string who = leads ? name(level) : level.label;
    const bool plural = who.ends_with("workers");
    if (comparison.is_tie()) return fmt::format("{} {}", who, plural ? "tie" : "ties");
    if (in_iops_) {
      return fmt::format("{} {} {}{}", who, plural ? "give" : "gives",
                         times_text(comparison.speed()), leads ? " the IOPS of" : "");
    }
    return fmt::format("{} {} {} as fast{}", who, plural ? "are" : "is",
                       times_text(comparison.speed()), leads ? " as" : "");
  }

  std::string_view key_;
  std::string subject_;
  bool in_iops_;
  Level base_;
  std::vector<Rival> rivals_;
};

// In the order of the workloads.
std::vector<Points> by_subject(const ResultSet& results, std::string_view key) {
  std::map<std::tuple<bool, Cache, Level, std::string>, Points> groups;
  for (const Point& point : results.points) {
    const Config& config = point.config;
    if (config.cache == Cache::asis && !config.direct) continue;  // Each run found another cache.
    groups[{config.like_pg18, config.cache, point.level("scan"), subject_of(point, key)}].push_back(
        &point);
  }
  std::vector<Points> ordered;
  ordered.reserve(groups.size());
  for (auto& [subject, points] : groups) ordered.push_back(std::move(points));
  return ordered;
}

}  // namespace

std::vector<Findings> findings_of(const ResultSet& results) {
  std::vector<Findings> all;
  for (const auto& [key, title] : topics) {
    Findings findings{std::string(title)};
    for (const Points& points : by_subject(results, key)) {
      if (levels_of(points, key).size() < 2) continue;
      std::string text = Sentence(points, key).text(points);
      if (!text.empty()) findings.sentences.push_back(std::move(text));
    }
    if (!findings.sentences.empty()) all.push_back(std::move(findings));
  }
  return all;
}

Findings compare_sets(std::span<const ResultSet> sets) {
  const auto identity = [](const Point& point) {
    return std::pair(point.levels_but({}), point.size_bytes);
  };
  std::map<std::pair<std::vector<Level>, double>, const Point*> first;
  for (const Point& point : sets[0].points) first[identity(point)] = &point;

  Findings findings{"The files compared"};
  for (const ResultSet& other : sets.subspan(1)) {
    for (const Points& points : by_subject(other, {})) {
      Comparison comparison;
      for (const Point* point : points) {
        if (const auto match = first.find(identity(*point)); match != first.end())
          comparison.add(*point, *match->second);
      }
      if (comparison.times.empty()) continue;
      findings.sentences.push_back(
          fmt::format("{} {} {} on {}{}.", other.name,
                      comparison.is_tie() ? "ties with"
                                          : "is " + times_text(comparison.speed()) + " as fast as",
                      sets[0].name, subject_of(*points[0], {}), mean_note(comparison)));
    }
  }
  return findings;
}

}  // namespace aiobench
