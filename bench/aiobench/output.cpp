#include "aiobench/output.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>
#include <string_view>

#include "aiobench/machine.hpp"
#include "aiobench/settings.hpp"

namespace aiobench {
namespace {

constexpr int schema = 1;

Json figures(const Measurement& run, Seconds fastest, Seconds slowest) {
  const auto microseconds = [](const pageio::LatencyHistogram& latency, double share) {
    if (latency.count() == 0) return Json();
    return Json(std::chrono::duration<double, std::micro>(latency.quantile(share)).count());
  };
  const Seconds in_flight = run.read_latency.total() + run.write_latency.total();
  return {{"seconds", run.wall.count()},
          {"seconds_min", fastest.count()},
          {"seconds_max", slowest.count()},
          {"pages", run.hits + run.misses},
          {"hits", run.hits},
          {"misses", run.misses},
          {"reads", run.reads},
          {"bytes_read", run.bytes_read},
          {"mean_depth", in_flight.count() == 0 ? 0.0 : in_flight / run.wall},  // Little's law.
          {"pages_offloaded", run.pages_offloaded},
          {"workers_peak", run.workers_peak},
          {"cpu_seconds", run.cpu.count()},
          {"caller_cpu_seconds", run.caller_cpu.count()},
          {"latency_p50_us", microseconds(run.read_latency, 0.5)},
          {"latency_p99_us", microseconds(run.read_latency, 0.99)},
          {"stall_seconds", run.stall.count()},
          {"writes", run.writes},
          {"bytes_written", run.bytes_written},
          {"write_stalls", run.write_stalls},
          {"write_latency_p50_us", microseconds(run.write_latency, 0.5)},
          {"write_latency_p99_us", microseconds(run.write_latency, 0.99)},
          {"checkpoint_seconds", run.checkpoint.count()},
          {"resident_before", run.resident_before ? Json(*run.resident_before) : Json()},
          {"digest", fmt::format("{:016x}", run.digest)}};
}

// Every result has the same keys, so that they can be columns.
Json result_of(const Plan& plan, const Outcome& outcome) {
  Json result = to_json(outcome.config);
  result["pool"] = outcome.pool_bytes;
  result.update({{"file", writes(outcome.config) ? Json() : Json(outcome.data.path.string())},
                 {"size", outcome.data.bytes},
                 {"runs", plan.runs},
                 {"seed", plan.seed}});
  const bool ok = outcome.status == Outcome::Status::ok;
  if (ok) {
    result.update(figures(outcome.median(), outcome.runs.front().wall, outcome.runs.back().wall));
  } else {
    const Json none = figures({}, {}, {});
    for (const auto& figure : none.items()) result[figure.key()] = nullptr;
  }
  constexpr std::array statuses{"ok", "skipped", "failed"};
  result["status"] = statuses.at(static_cast<std::size_t>(outcome.status));
  result["reason"] = ok ? Json() : Json(outcome.reason);
  return result;
}

std::string csv_field(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = value.get<std::string>();
  // A spreadsheet would run a file name that starts like a formula.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string format_json(const Plan& plan, std::span<const Outcome> outcomes) {
  Json document{{"schema", schema}, {"machine", describe_machine()}, {"results", Json::array()}};
  for (const Outcome& outcome : outcomes) document["results"].push_back(result_of(plan, outcome));
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string format_csv(const Plan& plan, std::span<const Outcome> outcomes) {
  std::string text;
  for (const Outcome& outcome : outcomes) {
    const Json result = result_of(plan, outcome);
    std::vector<std::string> keys;
    std::vector<std::string> fields;
    for (const auto& item : result.items()) {
      keys.push_back(item.key());
      fields.push_back(csv_field(item.value()));
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(keys, ","));
    text += fmt::format("{}\n", fmt::join(fields, ","));
  }
  return text;
}

}  // namespace aiobench
