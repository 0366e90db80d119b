// The parameters that can be swept, as one table from which flags, JSON keys and columns all come.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "aiobench/config/config.hpp"

namespace aiobench {

using Json = nlohmann::ordered_json;

struct Parameter {
  std::string_view key;      // In JSON. With hyphens, it is the flag.
  std::string_view alias{};  // Another flag for it.
  std::string meaning;
  std::string valid;                                     // The values, for people.
  std::function<bool(Config&, std::string_view)> parse;  // False if the text is not valid.
  std::function<Json(const Config&)> value;
  std::function<std::string(const Config&)> label{};  // If the JSON does not suit people.
};

// From the one that varies slowest in a sweep to the fastest.
std::span<const Parameter> parameters();

std::string flag_of(std::string_view key);
std::string label_of(const Parameter& parameter, const Config& config);
std::string label_of(std::string_view key, const Config& config);

// Every parameter under its key.
Json to_json(const Config& config);

// The reverse, from a result. Throws at a value that is not valid.
Config config_in(const Json& result);

// The method, or the number of workers where that is fixed.
std::string contender(const Config& config);

}  // namespace aiobench
