#include "aiobench/report/changes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "aiobench/config/parameters.hpp"
#include "aiobench/formats/columns.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {
namespace {

using Levels = std::map<std::string_view, Level>;

// What else ran on a busy machine, or what was left in the page cache, can explain this much.
constexpr double doubtful_drift = 3;

bool took_any_cache(const Point& point) {
  return point.config.cache == Cache::asis && !point.config.direct;
}

std::size_t failures_in(const ResultSet& set) {
  std::size_t failures = 0;
  for (const auto& [reason, count] : set.not_run)
    failures += reason.starts_with("failed") ? count : 0;
  return failures;
}

std::vector<Level> only_in(const Points& these, const Points& others, std::string_view key) {
  std::vector<Level> only;
  std::ranges::set_difference(levels_of(these, key), levels_of(others, key),
                              std::back_inserter(only));
  return only;
}

// Empty if the two did the same work, so that their times can be compared.
std::string difference_in_work(const Point& a, const Point& b) {
  if (a.level("work") != b.level("work")) return "their --work differs";
  for (const std::string_view key : keys_of_visits) {
    if (a.config.workload->uses(key) && a.level(key) != b.level(key))
      return fmt::format("their {} differs", flag_of(key));
  }
  // Releases before 0.3 did not save it.
  if (!a.trace_digest.empty() && !b.trace_digest.empty() && a.trace_digest != b.trace_digest)
    return "they replay different traces";
  const WorkloadTraits& traits = a.config.workload->traits;
  const auto share = [&](std::string_view key) { return a.level(key) == b.level(key); };
  if (traits.measures == Measures::operations || !share("block_size")) return {};
  // Another seed gives a query a few pages more or less, but a trace has no seed.
  const bool is_trace = !traits.is_listed;
  if (std::abs(a.pages - b.pages) > (is_trace ? 0 : 0.05 * a.pages))
    return fmt::format("one visits {:.0f} pages, and the other {:.0f}", a.pages, b.pages);
  const bool sees_the_same =
      a.digest == b.digest || !share("checksum") || traits.storage != Storage::data_file;
  return is_trace && !sees_the_same ? "they replay different traces, or different files" : "";
}

}  // namespace

Changes::Changes(const ResultSet& before, const ResultSet& after) : before_(before), after_(after) {
  if (before.points.empty()) return;
  std::map<std::string_view, std::pair<Level, Level>> replaced;
  const Points earlier_points = before.all();
  const Points later_points = after.all();
  for (const auto& [key, level] : before.points[0].levels) {
    const std::vector<Level> gone = only_in(earlier_points, later_points, key);
    const std::vector<Level> come = only_in(later_points, earlier_points, key);
    if (gone.size() == 1 && come.size() == 1 && key != "scan") replaced[key] = {gone[0], come[0]};
  }
  std::map<std::pair<Levels, double>, const Point*> later;
  for (const Point& point : after.points) later[{point.levels, point.size_bytes}] = &point;
  for (const Point& point : before.points) {
    Levels wanted = point.levels;
    for (const auto& [key, change] : replaced) {
      if (wanted[key] == change.first) wanted[key] = change.second;
    }
    const auto found = later.find({wanted, point.size_bytes});
    if (found == later.end()) continue;
    if (std::string difference = difference_in_work(point, *found->second); difference.empty()) {
      matches_.push_back({&point, found->second});
    } else {
      refusal_ = std::move(difference);
    }
  }
}

Comparison Changes::compare_row(const Match& match) const {
  const bool is_doubtful = before_.provenance.conditions.is_busy() ||
                           after_.provenance.conditions.is_busy() ||
                           took_any_cache(*match.before) || took_any_cache(*match.after);
  return compare(std::array{PairedTimes{match.after->times, match.before->times}},
                 {matches_.size(), std::max(before_.looks, after_.looks),
                  is_doubtful ? doubtful_drift : margin});
}

bool Changes::has_regression() const {
  if (failures_in(after_) > failures_in(before_)) return true;
  return std::ranges::any_of(matches_, [&](const Match& match) {
    return compare_row(match).verdict == Comparison::Verdict::slower;
  });
}

std::string Changes::obstacle() const {
  if (!refusal_.empty())
    return fmt::format("{} and {} did different work, so their times cannot be compared: {}",
                       before_.name, after_.name, refusal_);
  return fmt::format(
      "{} and {} share no configuration: they need the same --size, workloads and trace, and one "
      "value of each setting that changed",
      before_.name, after_.name);
}

std::string Changes::text() const {
  if (matches_.empty()) return obstacle();
  std::vector<Cells> rows(matches_.size() + 1);
  std::vector<std::string_view> keys{"file"};
  for (const Parameter& parameter : parameters()) {
    if (parameter.key != "workers") keys.push_back(parameter.key);
  }
  for (const std::string_view key : keys) {
    const auto differs = [&](const Match& match) {
      return match.before->level(key) != matches_[0].before->level(key) ||
             match.before->level(key) != match.after->level(key);
    };
    if (key != "scan" && key != "cache" && key != "method" &&
        std::ranges::none_of(matches_, differs))
      continue;
    rows[0].push_back(flag_of(key).substr(2));
    for (std::size_t i = 0; i < matches_.size(); ++i) {
      const std::string& from = matches_[i].before->level(key).label;
      const std::string& to = matches_[i].after->level(key).label;
      rows[i + 1].push_back(from == to ? from : fmt::format("{} -> {}", from, to));
    }
  }
  const std::size_t first_numeric = rows[0].size();
  rows[0].insert(rows[0].end(), {"A, ms", "B, ms", "B's speed", "interval", "B is"});
  bool is_decided = true;
  for (std::size_t i = 0; i < matches_.size(); ++i) {
    const Comparison change = compare_row(matches_[i]);
    is_decided &= change.verdict != Comparison::Verdict::too_noisy;
    rows[i + 1].insert(
        rows[i + 1].end(),
        {fmt::format("{:.1f}", 1000 * matches_[i].before->seconds.median),
         fmt::format("{:.1f}", 1000 * matches_[i].after->seconds.median),
         fmt::format("{:.2f}x", change.speed), interval_text(change), name_of(change.verdict)});
  }
  std::string notes;
  if (!refusal_.empty())
    notes = fmt::format("Rows of different work are left out: {}.\n", refusal_);
  const auto is_rate = [](const Match& match) {
    return match.before->config.workload->traits.measures == Measures::operations;
  };
  if (std::ranges::any_of(matches_, is_rate))
    notes += "The times of mixed are those of a million operations.\n";
  return fmt::format(
      "A is {}, and B is {}. Times are medians, and the speed is a geometric mean.\n"
      "The same means within {:.0f}%.\n{}{}{}",
      before_.name, after_.name, 100 * (margin - 1), notes + notes_on(before_) + notes_on(after_),
      render_rows(rows, first_numeric),
      is_decided ? ""
                 : "To decide the rows that are too noisy, measure both on a quiet machine, with "
                   "more --runs.\n");
}

std::string Changes::notes_on(const ResultSet& set) const {
  std::string notes;
  if (set.provenance.conditions.is_busy()) {
    notes += fmt::format("{} was measured on a busy machine, so only a factor of {} counts.\n",
                         set.name, doubtful_drift);
  } else if (std::ranges::any_of(set.points, took_any_cache)) {
    notes += fmt::format("{} has rows with --cache=asis, where only a factor of {} counts.\n",
                         set.name, doubtful_drift);
  }
  if (set.points.size() > matches_.size()) {
    notes += fmt::format("{} has {} more, with no match.\n", set.name,
                         set.points.size() - matches_.size());
  }
  for (const auto& [reason, count] : set.not_run)
    notes += fmt::format("In {}, {} {}\n", set.name, count, reason);
  return notes;
}

}  // namespace aiobench
