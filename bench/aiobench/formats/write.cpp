#include "aiobench/formats/write.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <string_view>

#include "aiobench/base/errors.hpp"
#include "aiobench/formats/table.hpp"
#include "aiobench/os/machine.hpp"

namespace aiobench {
namespace {

// Every result has the same keys, so that they can be columns.
Json record_of(const Experiment& experiment, const Result& result) {
  const bool ok = result.is_ok();
  const bool on_scratch = experiment.uses_scratch_file(result.config);
  Json record = to_json(result.config);
  record.update({{"pool", result.pool_bytes == 0 ? Json() : Json(result.pool_bytes)},
                 {"pool_auto", !result.config.pool_bytes},
                 {"file", on_scratch ? Json() : Json(result.data.path.string())},
                 {"size", result.data.bytes},
                 {"runs", ok ? result.runs.size() : experiment.runs},
                 {"seed", experiment.seed},
                 {"seconds", {}},
                 {"seconds_min", ok ? Json(result.seconds().least) : Json()},
                 {"seconds_max", ok ? Json(result.seconds().most) : Json()}});
  record.update(ok ? result.median() : blanked(figures_of({})));
  record["status"] = result.status;
  record["reason"] = ok ? Json() : Json(result.reason);
  return record;
}

std::string csv_field(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_primitive() && !value.is_string()) return value.dump();
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  // A spreadsheet would run a file name that starts like a formula.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string format_csv(const Experiment& experiment, std::span<const Result> results) {
  std::string text;
  for (const Result& result : results) {
    const Json record = record_of(experiment, result);
    std::vector<std::string> keys;
    std::vector<std::string> fields;
    for (const auto& item : record.items()) {
      keys.push_back(item.key());
      fields.push_back(csv_field(item.value()));
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(keys, ","));
    text += fmt::format("{}\n", fmt::join(fields, ","));
  }
  return text;
}

}  // namespace

Json document_of(const Experiment& experiment, std::span<const Result> results) {
  Json document{{"schema", results_schema},
                {"command", experiment.command},
                {"study", experiment.study.empty() ? Json() : Json(experiment.study)},
                {"machine", describe_machine()},
                {"results", Json::array()}};
  for (const Result& result : results) document["results"].push_back(record_of(experiment, result));
  return document;
}

void check_writable(const std::filesystem::path& output) {
  if (output.empty()) return;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(output));
  if (!std::ofstream(output, std::ios::app)) fail_with_errno(output, "write");
  if (!existed) std::filesystem::remove(output);
}

void write_output(const std::filesystem::path& output, const std::string& text) {
  std::ofstream file;
  if (!output.empty()) file.open(output);
  std::ostream& out = output.empty() ? std::cout : file;
  if (!(out << text << std::flush))
    fail_with_errno(output.empty() ? "standard output" : output, "write");
}

void write_results(const Experiment& experiment, std::span<const Result> results) {
  if (experiment.format == Format::json) {
    write_output(
        experiment.output,
        document_of(experiment, results).dump(2, ' ', false, Json::error_handler_t::replace) +
            '\n');
  } else {
    write_output(experiment.output, (experiment.format == Format::csv ? format_csv : format_table)(
                                        experiment, results));
  }
}

ExitStatus status_of(std::span<const Result> results) {
  const auto any = [&](Result::Status status) {
    return std::ranges::count(results, status, &Result::status) > 0;
  };
  return any(Result::Status::ok) && !any(Result::Status::failed) ? success : failure;
}

}  // namespace aiobench
