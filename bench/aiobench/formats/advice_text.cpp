#include <fmt/format.h>

#include "aiobench/base/units.hpp"
#include "aiobench/formats/advice.hpp"
#include "aiobench/formats/columns.hpp"
#include "aiobench/postgres/settings.hpp"
#include "aiobench/results/spread.hpp"

namespace aiobench {
namespace {

std::string as_options(const Config& config) {
  const bool counts_workers = config.method == pageio::Method::worker && config.workers;
  return fmt::format(
      "  PoolOptions pool{{.io = {{.method = Method::{}{}}}}};\n"
      "  FileOptions file{{.direct = {}}};\n"
      "  StreamOptions stream{{.io_concurrency = {}, .combine_limit_bytes = {} << 10}};\n{}",
      to_string(config.method),
      counts_workers ? fmt::format(", .io_workers = {}", *config.workers) : "", config.direct,
      queue_depth(config), config.combine_limit_bytes >> 10,
      config.direct
          ? "\nDirect I/O gets no help from the page cache, so give the pool most of the memory.\n"
          : "");
}

// A setting that stays is a comment, so that all of it can be pasted into psql.
std::string as_statements(const Advice& advice) {
  const std::vector<PostgresSetting> usual =
      postgres_settings_of(advice.defaults, advice.workers_setting);
  std::string text;
  for (const PostgresSetting& setting :
       postgres_settings_of(advice.settings, advice.workers_setting)) {
    const char* effect = setting.needs_restart ? "needs a restart" : "needs only a reload";
    text += std::ranges::count(usual, setting) > 0
                ? fmt::format("  -- {} = {} is the default\n", setting.name, setting.value)
                : fmt::format("  ALTER SYSTEM SET {} = '{}';  -- {}\n", setting.name, setting.value,
                              effect);
  }
  if (advice.outcome == Advice::Outcome::change) text += "  SELECT pg_reload_conf();\n";
  return text;
}

std::string verdict_of(const Advice& advice) {
  if (advice.outcome == Advice::Outcome::keep_defaults)
    return "Keep the defaults: nothing that was tried beats them.";
  if (advice.outcome == Advice::Outcome::change) {
    return fmt::format(
        "These settings are {:.2f} times as fast as the defaults ({}), by the mean of the scans.",
        advice.gain.speed, interval_text(advice.gain));
  }
  const std::optional<Candidate>& likeliest = advice.likeliest;
  return fmt::format(
      "It is inconclusive: these runs show neither that the defaults are best, nor what is "
      "better.\n{}{}",
      likeliest
          ? fmt::format("The likeliest is {}, at {:.2f} times their speed ({}).\n", likeliest->name,
                        likeliest->against_first.speed, interval_text(likeliest->against_first))
          : "",
      advice.conditions.is_busy() ? "Try again when the machine is quiet."
                                  : "A larger --budget may settle it.");
}

std::string table_of(const Race& race, const Advice& advice) {
  if (race.candidates.empty()) return fmt::format("\n{}: it could not be measured.\n", race.title);
  std::vector<Cells> rows{{race.title}};
  rows[0].insert(rows[0].end(), advice.scans.begin(), advice.scans.end());
  rows[0].insert(rows[0].end(), {"runs", "speed", "interval", ""});
  for (const Candidate& candidate : race.candidates) {
    Cells& row = rows.emplace_back(
        Cells{(&candidate == &race.candidates[race.chosen] ? "> " : "  ") + candidate.name});
    for (const std::vector<double>& times : candidate.times)
      row.push_back(fmt::format("{:.1f}", 1000 * spread_of(times).median));
    row.push_back(std::to_string(candidate.rounds()));
    if (&candidate != race.candidates.data()) {
      const Comparison& against = candidate.against_first;
      std::string verdict = name_of(against.verdict);
      if (against.verdict == Comparison::Verdict::faster &&
          candidate.standing != Candidate::Standing::wins)
        verdict += ", but not on every scan";
      if (against.verdict == Comparison::Verdict::too_noisy &&
          candidate.standing == Candidate::Standing::loses)
        verdict = "no gain";
      row.insert(row.end(),
                 {fmt::format("{:.2f}x", against.speed), interval_text(against), verdict});
    }
    row.resize(rows[0].size());
  }
  return render_rows(rows, 1);
}

}  // namespace

std::string format_text(const Experiment& experiment, const Advice& advice) {
  const std::uint32_t clients = advice.defaults.clients;
  std::string text = verdict_of(advice) + '\n';
  if (advice.outcome != Advice::Outcome::inconclusive) {
    text += fmt::format(
        "\nRecommended for {}:\n\n{}",
        std::filesystem::weakly_canonical(experiment.directory).string(),
        advice.defaults.like_pg18 ? as_statements(advice) : as_options(advice.settings));
  }
  text += fmt::format(
      "\nThe evidence: cold scans of {} by {}{}, as medians in ms.\n{}"
      "Speeds are against the first row, and the same means within {:.0f}%.\n",
      format_size(advice.size_bytes), format_count(clients, "client"),
      advice.postgres_version.empty() ? "" : " of PostgreSQL " + advice.postgres_version,
      advice.postgres_version.empty() ? ""
                                      : "Parallel query is off, except in the last table. Writes "
                                        "and cached reads are not measured.\n",
      100 * (margin - 1));
  for (const Race& race : advice.races) text += table_of(race, advice);
  return text;
}

}  // namespace aiobench
