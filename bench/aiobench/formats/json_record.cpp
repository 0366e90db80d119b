#include "aiobench/formats/json_record.hpp"

#include <fmt/format.h>

#include <charconv>

#include "aiobench/config/parameters.hpp"
#include "aiobench/os/machine.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

// These call `visit(key, field)` in the order of the keys. Writing and reading share them.

template <class AnyMetrics, class Visit>
void for_each_number(AnyMetrics& metrics, Visit visit) {
  visit("seconds", metrics.seconds);
  visit("pages", metrics.pages);
  visit("hits", metrics.hits);
  visit("misses", metrics.misses);
  visit("reads", metrics.reads);
  visit("bytes_read", metrics.bytes_read);
  visit("iops", metrics.iops);
  visit("bytes_per_second", metrics.bytes_per_second);
  visit("mean_depth", metrics.mean_depth);
  visit("pages_offloaded", metrics.pages_offloaded);
  visit("workers_peak", metrics.workers_peak);
  visit("cpu_seconds", metrics.cpu_seconds);
  visit("caller_cpu_seconds", metrics.caller_cpu_seconds);
  visit("latency_p50_us", metrics.latency_p50_us);
  visit("latency_p99_us", metrics.latency_p99_us);
  visit("stall_seconds", metrics.stall_seconds);
  visit("writes", metrics.writes);
  visit("bytes_written", metrics.bytes_written);
  visit("write_stalls", metrics.write_stalls);
  visit("write_latency_p50_us", metrics.write_latency_p50_us);
  visit("write_latency_p99_us", metrics.write_latency_p99_us);
  visit("checkpoint_seconds", metrics.checkpoint_seconds);
  visit("checkpoint_bytes_per_second", metrics.checkpoint_bytes_per_second);
  visit("pages_wasted", metrics.pages_wasted);
  visit("resident_before", metrics.resident_before);
}

template <class AnyFigures, class Visit>
void for_each_figure(AnyFigures& figures, Visit visit) {
  visit("operations", figures.operations);
  visit("write_operations", figures.write_operations);
  visit("operations_per_second", figures.operations_per_second);
  visit("hit_ratio", figures.hit_ratio);
  visit("operation_p50_us", figures.operation_p50_us);
  visit("operation_p99_us", figures.operation_p99_us);
  visit("operation_p999_us", figures.operation_p999_us);
  visit("operation_max_us", figures.operation_max_us);
}

template <class AnySpill, class Visit>
void for_each_histogram(AnySpill& spill, Visit visit) {
  visit("issued_read_sizes", spill.reads.sizes);
  visit("issued_read_distances", spill.reads.distances);
  visit("issued_write_sizes", spill.writes.sizes);
  visit("issued_write_distances", spill.writes.distances);
}

template <class T>
void store(Json& json, const T& value) {
  json = value;
}

template <class T>
void store(Json& json, const std::optional<T>& value) {
  json = value ? Json(*value) : Json();
}

void store(Json& json, std::monostate /*none*/) { json = nullptr; }

template <class T>
void load(const ParsedJson& json, T& value) {
  json.get_to(value);
}

template <class T>
void load(const ParsedJson& json, std::optional<T>& value) {
  if (!json.is_null()) value = json.get<T>();
}

// The same keys, all null.
Json blanked(Json object) {
  for (Json& value : object) value = nullptr;
  return object;
}

Json spill_object(const SpillMetrics& spill) {
  Json object{{"write_seconds", spill.write_seconds},
              {"read_seconds", spill.read_seconds},
              {"file_peak_bytes", spill.file_peak_bytes},
              {"memory_peak_bytes", spill.memory_peak_bytes}};
  for_each_histogram(spill, [&](const char* key, const Histogram& histogram) {
    Json& buckets = object[key] = Json::array();
    for (const auto& [bound, requests] : histogram)
      buckets.push_back({{"up_to_bytes", bound}, {"requests", requests}});
  });
  return object;
}

Json figures_object(const OperationMetrics& figures) {
  Json object;
  for_each_figure(figures, [&](const char* key, const auto& field) { store(object[key], field); });
  return object;
}

OperationMetrics figures_in(const ParsedJson& object) {
  OperationMetrics figures;
  for_each_figure(figures, [&](const char* key, auto& field) { load(object.at(key), field); });
  return figures;
}

// Null if there are none.
Json intervals_list(std::span<const IntervalMetrics> intervals) {
  Json list;
  for (const IntervalMetrics& interval : intervals) {
    list.push_back({{"start_seconds", interval.start_seconds}, {"seconds", interval.seconds}});
    list.back().update(figures_object(interval.figures));
  }
  return list;
}

// Null unless the runs have a fixed duration.
Json operation_rates(const Result& result) {
  Json rates;
  for (const Metrics& run : result.runs) {
    if (run.total) rates.push_back(run.total->operations_per_second);
  }
  return rates;
}

Json wall_times(const Result& result) {
  Json times;
  for (const Metrics& run : result.runs) times.push_back(run.seconds);
  return times;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

ParsedJson checked_spill_number(const ParsedJson& number) {
  if (!number.is_number() || number < 0 || number > 1e18)
    fail("a figure of its spill is not valid");
  return number;
}

}  // namespace

Json record_of(const Experiment& experiment, const Result& result) {
  const bool ok = result.is_ok();
  const bool on_scratch = experiment.uses_scratch_file(result.config);
  const Json rates = ok ? operation_rates(result) : Json();
  Json record = json_of(result.config);
  record.update(
      {{"pool", result.pool_bytes == 0 ? Json() : Json(result.pool_bytes)},
       {"pool_auto", !result.config.pool_bytes},
       {"file", on_scratch ? Json() : Json(result.data.path.string())},
       {"size", result.data.bytes},
       {"runs", ok ? result.runs.size() : experiment.runs},
       {"seed", experiment.seed},
       {"seconds", {}},
       {"seconds_min", ok ? Json(result.seconds().least) : Json()},
       {"seconds_max", ok ? Json(result.seconds().most) : Json()},
       {"operations_per_second_min", rates.empty() ? Json() : *std::ranges::min_element(rates)},
       {"operations_per_second_max", rates.empty() ? Json() : *std::ranges::max_element(rates)}});
  record["file_number"] = result.data.number == 0 ? Json() : Json(result.data.number);
  record["trace_digest"] = text_or_null(result.trace_digest);
  record["run_seconds"] = ok ? wall_times(result) : Json();
  record["run_operations_per_second"] = rates;
  record.update(ok ? json_of(result.median()) : blanked(json_of(Metrics())));
  record["status"] = name_of(result.status);
  record["reason"] = ok ? Json() : Json(result.reason);
  return record;
}

std::string text_of_document(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json machine_object() {
  const Machine machine = describe_machine();
  return {{"cpu", text_or_null(machine.cpu.value_or(""))},
          {"cpus", machine.cpus},
          {"architecture", machine.architecture},
          {"memory_bytes", machine.memory_bytes},
          {"kernel", machine.kernel},
          {"pageio", PAGEIO_VERSION}};
}

Json json_of(const Conditions& conditions) {
  Json object{{"date", text_or_null(conditions.date)},
              {"device", text_or_null(conditions.device)},
              {"file_system", text_or_null(conditions.file_system)},
              {"mount_options", text_or_null(conditions.mount_options)}};
  store(object["load_average"], conditions.load_average);
  store(object["other_cpu_share"], conditions.other_cpu_share);
  return object;
}

Json json_of(const Config& config) {
  Json object{{"method", {}}, {"workers", {}}, {"scan", {}}, {"cache", {}}};  // These lead.
  for (const Parameter& parameter : parameters()) {
    std::visit([&](auto value) { store(object[std::string(parameter.key)], value); },
               parameter.value(config));
  }
  return object;
}

Json json_of(const Metrics& metrics) {
  Json object;
  for_each_number(metrics, [&](const char* key, const auto& field) { store(object[key], field); });
  object.update(metrics.spill ? spill_object(*metrics.spill) : blanked(spill_object({})));
  object.update(metrics.total ? figures_object(*metrics.total) : blanked(figures_object({})));
  object["intervals"] = intervals_list(metrics.intervals);
  object["effective_method"] = metrics.effective_method;
  // In a fixed time, each run makes another number of visits, so its digest would say nothing.
  object["digest"] = metrics.total ? Json() : Json(fmt::format("{:016x}", metrics.digest));
  return object;
}

Config config_in(const ParsedJson& record) {
  Config config;
  for (const Parameter& parameter : parameters()) {
    const auto value = record.find(std::string(parameter.key));
    if (value == record.end() || value->is_null()) continue;
    std::string text = value->is_primitive() ? value->dump() : "";
    if (value->is_string()) text = *value;
    text += parameter.unit;
    if (parameter.key == "scan" && find_workload(text) != nullptr) {
      config.workload = find_workload(text);
    } else if (!parameter.parse(config, text)) {
      fail("its {} is not valid: it must be {}", parameter.key, parameter.valid);
    }
  }
  if (record.value("pool_auto", false)) config.pool_bytes.reset();
  return config;
}

Metrics metrics_in(const ParsedJson& record) {
  Metrics metrics;
  for_each_number(metrics, [&](const char* key, auto& field) { load(record.at(key), field); });
  if (!record.at("operations").is_null()) metrics.total = figures_in(record);
  for (const ParsedJson& interval : record.at("intervals")) {
    metrics.intervals.push_back(
        {interval.at("start_seconds"), interval.at("seconds"), figures_in(interval)});
  }
  const double seconds = metrics.compared_seconds();
  checked_times({seconds, seconds, seconds});
  if (!record.at("read_seconds").is_null()) {
    SpillMetrics& spill = metrics.spill.emplace(spill_in(record));
    load(record.at("write_seconds"), spill.write_seconds);
    load(record.at("file_peak_bytes"), spill.file_peak_bytes);
    load(record.at("memory_peak_bytes"), spill.memory_peak_bytes);
  }
  load(record.at("effective_method"), metrics.effective_method);
  if (metrics.total) return metrics;
  const std::string digest = record.at("digest");
  const char* end = digest.data() + digest.size();
  if (std::from_chars(digest.data(), end, metrics.digest, 16).ptr != end)
    fail("its digest is not valid");
  return metrics;
}

SpillMetrics spill_in(const ParsedJson& record) {
  SpillMetrics spill{.read_seconds = checked_spill_number(record.at("read_seconds"))};
  for_each_histogram(spill, [&](const char* key, Histogram& histogram) {
    for (const ParsedJson& bucket : record.at(key)) {
      const std::uint64_t bound = checked_spill_number(bucket.at("up_to_bytes"));
      histogram[bound] += checked_spill_number(bucket.at("requests")).get<std::uint64_t>();
    }
  });
  return spill;
}

Spread checked_times(Spread seconds) {
  const auto [median, least, most] = seconds;
  if (least < 1e-9 || least > median || median > most || most > 1e9)
    fail("its times are not valid");
  return seconds;
}

}  // namespace aiobench
