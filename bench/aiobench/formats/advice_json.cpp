#include "aiobench/formats/advice.hpp"
#include "aiobench/formats/json_record.hpp"
#include "aiobench/postgres/settings.hpp"

namespace aiobench {
namespace {

Json comparison_object(const Comparison& comparison) {
  const auto& interval = comparison.interval;
  return {{"verdict", name_of(comparison.verdict)},
          {"speed", comparison.speed},
          {"speed_min", interval ? Json(interval->least) : Json()},
          {"speed_max", interval ? Json(interval->most) : Json()}};
}

Json settings_object(const Config& config) {
  const Json all = json_of(config);
  Json settings;
  for (const char* key : {"method", "workers", "direct", "io_concurrency", "combine_limit"})
    settings[key] = all[key];
  return settings;
}

Json postgres_list(const Advice& advice) {
  const std::vector<PostgresSetting> usual =
      postgres_settings_of(advice.defaults, advice.workers_setting);
  Json list;
  for (const PostgresSetting& setting :
       postgres_settings_of(advice.settings, advice.workers_setting)) {
    list.push_back({{"name", setting.name},
                    {"value", setting.value},
                    {"is_default", std::ranges::count(usual, setting) > 0},
                    {"needs_restart", setting.needs_restart}});
  }
  return list;
}

Json race_object(const Race& race, const Advice& advice) {
  Json candidates = Json::array();
  for (const Candidate& candidate : race.candidates) {
    Json times;
    for (std::size_t scan = 0; scan < candidate.times.size(); ++scan)
      times[advice.scans[scan]] = candidate.times[scan];
    candidates.push_back(
        {{"name", candidate.name},
         {"settings", settings_object(candidate.config)},
         {"chosen", candidates.size() == race.chosen},
         {"run_seconds", times},
         {"against_first",
          candidates.empty() ? Json() : comparison_object(candidate.against_first)}});
  }
  return {{"title", race.title}, {"candidates", candidates}};
}

}  // namespace

std::string format_json(const Experiment& experiment, const Advice& advice) {
  constexpr std::array outcomes{"change", "keep defaults", "inconclusive"};
  const bool is_real = !advice.postgres_version.empty();
  Json document{
      {"schema", 1},
      {"command", experiment.command},
      {"machine", machine_object()},
      {"conditions", json_of(advice.conditions)},
      {"outcome", outcomes.at(static_cast<std::size_t>(advice.outcome))},
      {"settings", settings_object(advice.settings)},
      {"gain", advice.outcome == Advice::Outcome::change ? comparison_object(advice.gain) : Json()},
      {"postgres_settings", advice.defaults.like_pg18 ? postgres_list(advice) : Json()},
      {"postgres_version", is_real ? Json(advice.postgres_version) : Json()},
      {"unconfirmed", false},
      {"size", advice.size_bytes},
      {"clients", advice.defaults.clients},
      {"races", Json::array()}};
  for (const Race& race : advice.races) document["races"].push_back(race_object(race, advice));
  return text_of_document(document);
}

}  // namespace aiobench
