#include "aiobench/formats/json.hpp"

#include <fstream>

#include "aiobench/base/units.hpp"
#include "aiobench/formats/json_record.hpp"

namespace aiobench {
namespace {

constexpr int results_schema = 1;
constexpr std::uint64_t max_results_bytes = std::uint64_t{256} << 20;

// Null if there is none.
const ParsedJson& member_of(const ParsedJson& object, const char* key) {
  static const ParsedJson none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

// Empty unless it is a plain value.
std::string text_in(const ParsedJson& object, const char* key) {
  const ParsedJson& value = member_of(object, key);
  if (!value.is_primitive() || value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::optional<std::uint64_t> count_in(const ParsedJson& object, const char* key) {
  const ParsedJson& value = member_of(object, key);
  return value.is_number_unsigned() ? std::optional(value.get<std::uint64_t>()) : std::nullopt;
}

std::optional<double> number_in(const ParsedJson& object, const char* key) {
  const ParsedJson& value = member_of(object, key);
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

Conditions conditions_in(const ParsedJson& object) {
  return {text_in(object, "date"),           text_in(object, "device"),
          text_in(object, "file_system"),    text_in(object, "mount_options"),
          number_in(object, "load_average"), number_in(object, "other_cpu_share")};
}

Provenance provenance_in(const ParsedJson& document) {
  const ParsedJson& machine = member_of(document, "machine");
  return {.command = text_in(document, "command"),
          .study = text_in(document, "study"),
          .cpu = text_in(machine, "cpu"),
          .cpus = text_in(machine, "cpus"),
          .memory_bytes = count_in(machine, "memory_bytes"),
          .kernel = text_in(machine, "kernel"),
          .version = text_in(machine, "pageio"),
          .conditions = conditions_in(member_of(document, "conditions"))};
}

Spread compared_seconds_in(const ParsedJson& record, const Workload& workload) {
  const auto spread_at = [&](const std::string& key) {
    return Spread{record.at(key), record.at(key + "_min"), record.at(key + "_max")};
  };
  return checked_times(workload.traits.measures == Measures::operations
                           ? rate_of(compared_operations, spread_at("operations_per_second"))
                           : spread_at("seconds"));
}

// Results of release 0.1 have no list of runs, and so count as one run.
std::vector<double> compared_times_in(const ParsedJson& record, const Workload& workload,
                                      double median) {
  const bool is_rate = workload.traits.measures == Measures::operations;
  const ParsedJson& list = member_of(record, is_rate ? "run_operations_per_second" : "run_seconds");
  if (list.empty()) return {median};
  auto times = list.get<std::vector<double>>();
  for (double& time : times) time = is_rate ? compared_operations / time : time;
  checked_times(spread_of(times));
  return times;
}

Point point_in(const ParsedJson& record) {
  const Config config = config_in(record);
  Point point(config, count_in(record, "file_number").value_or(0));
  point.seconds = compared_seconds_in(record, *config.workload);
  point.times = compared_times_in(record, *config.workload, point.seconds.median);
  point.runs = count_in(record, "runs").value_or(point.times.size());
  point.size_bytes = static_cast<double>(count_in(record, "size").value_or(0));
  point.pages = static_cast<double>(count_in(record, "pages").value_or(0));
  point.pages_wasted = static_cast<double>(count_in(record, "pages_wasted").value_or(0));
  point.digest = text_in(record, "digest");
  point.trace_digest = text_in(record, "trace_digest");
  for (const ParsedJson& interval : member_of(record, "intervals")) {
    const std::optional<double> start = number_in(interval, "start_seconds");
    const double p99 = number_in(interval, "operation_p99_us").value_or(0);
    if (start && p99 > 0 && p99 < 1e15) point.p99_us_by_start.emplace_back(*start, p99);
  }
  if (config.workload->traits.measures == Measures::spill) point.spill = spill_in(record);
  return point;
}

void add_record(ResultSet& set, const ParsedJson& record) {
  const std::string status = record.at("status");
  if (status != name_of(Result::Status::ok)) {
    ++set.not_run[status + ": " + record.at("reason").get<std::string>()];
    return;
  }
  if (set.points.empty()) set.provenance.size_bytes = count_in(record, "size");
  set.points.push_back(point_in(record));
}

}  // namespace

std::string format_json(const Experiment& experiment, const Results& results) {
  Json document{{"schema", results_schema},
                {"command", experiment.command},
                {"study", experiment.study.empty() ? Json() : Json(experiment.study)},
                {"machine", machine_object()},
                {"conditions", json_of(results.conditions)},
                {"looks", experiment.looks()},
                {"results", Json::array()}};
  for (const Result& result : results.all)
    document["results"].push_back(record_of(experiment, result));
  return text_of_document(document);
}

ResultSet read_results(const std::filesystem::path& path) {
  std::error_code code;
  const std::uint64_t bytes = std::filesystem::file_size(path, code);
  if (code) fail("{}: cannot read: {}", path.string(), code.message());
  if (bytes > max_results_bytes)
    fail("{}: results may have at most {}", path.string(), format_size(max_results_bytes));
  std::ifstream input(path, std::ios::binary);
  if (!input) fail_with_errno(path, "open");
  return parse_results(input, path);
}

ResultSet parse_results(std::istream& input, const std::string& name) {
  ParsedJson document;
  try {
    document = ParsedJson::parse(input);
  } catch (const ParsedJson::exception& error) {
    fail("{}: this is not JSON in UTF-8, as aiobench --format=json writes it: {}", name,
         error.what());
  }
  if (!document.contains("schema") || !document.contains("results") ||
      !document["results"].is_array()) {
    fail("{}: these are not aiobench's results: they lack a schema or a list of results", name);
  }
  if (document["schema"] != results_schema)
    fail("{}: only schema {} can be read: use a later aiobench", name, results_schema);
  ResultSet set{.name = name,
                .provenance = provenance_in(document),
                .looks = std::clamp<std::size_t>(count_in(document, "looks").value_or(1), 1, 1000)};
  if (document.contains("working_set_pages")) {
    try {
      set.curve = curve_in(document);
    } catch (const std::exception& error) {
      fail("{}: {}", name, error.what());
    }
    return set;
  }
  std::size_t number = 0;
  for (const ParsedJson& record : document["results"]) {
    ++number;
    try {
      add_record(set, record);
    } catch (const std::exception& error) {
      fail("{}: result {}: {}", name, number, error.what());
    }
  }
  return set;
}

}  // namespace aiobench
