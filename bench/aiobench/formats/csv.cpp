#include "aiobench/formats/csv.hpp"

#include <fmt/ranges.h>

#include <iomanip>
#include <sstream>

#include "aiobench/formats/json_record.hpp"

namespace aiobench {
namespace {

std::string csv_field(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_primitive() && !value.is_string()) return value.dump();
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  // A spreadsheet would run a file name that starts like a formula.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

}  // namespace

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

}  // namespace aiobench
