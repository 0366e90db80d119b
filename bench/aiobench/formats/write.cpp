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
Json result_of(const Plan& plan, const Outcome& outcome) {
  const bool ok = outcome.is_ok();
  const bool on_scratch = writes(outcome.config) || plan.unnamed_data;
  Json result = to_json(outcome.config);
  result.update({{"pool", outcome.pool_bytes == 0 ? Json() : Json(outcome.pool_bytes)},
                 {"pool_auto", !outcome.config.pool_bytes},
                 {"file", on_scratch ? Json() : Json(outcome.data.path.string())},
                 {"size", outcome.data.bytes},
                 {"runs", ok ? outcome.runs.size() : plan.runs},
                 {"seed", plan.seed},
                 {"seconds", {}},
                 {"seconds_min", ok ? Json(outcome.seconds().least) : Json()},
                 {"seconds_max", ok ? Json(outcome.seconds().most) : Json()}});
  result.update(ok ? outcome.median() : blanked(figures_of({})));
  result["status"] = outcome.status;
  result["reason"] = ok ? Json() : Json(outcome.reason);
  return result;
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

}  // namespace

Json document_of(const Plan& plan, std::span<const Outcome> outcomes) {
  Json document{{"schema", results_schema},
                {"command", plan.command},
                {"study", plan.study.empty() ? Json() : Json(plan.study)},
                {"machine", describe_machine()},
                {"results", Json::array()}};
  for (const Outcome& outcome : outcomes) document["results"].push_back(result_of(plan, outcome));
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

void write_results(const Plan& plan, std::span<const Outcome> outcomes) {
  if (plan.format == Format::json) {
    write_output(
        plan.output,
        document_of(plan, outcomes).dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  } else {
    write_output(plan.output,
                 (plan.format == Format::csv ? format_csv : format_table)(plan, outcomes));
  }
}

ExitStatus status_of(std::span<const Outcome> outcomes) {
  const auto any = [&](Outcome::Status status) {
    return std::ranges::count(outcomes, status, &Outcome::status) > 0;
  };
  return any(Outcome::Status::ok) && !any(Outcome::Status::failed) ? success : failure;
}

}  // namespace aiobench
