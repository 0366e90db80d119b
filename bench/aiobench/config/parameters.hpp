// The parameters that can be swept, as one table from which flags, JSON keys and columns all come.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "aiobench/config/config.hpp"

namespace aiobench {

// A parameter's value in results. It is std::monostate where the parameter does not apply. A name
// lasts as long as the program.
using Value = std::variant<std::monostate, bool, std::uint64_t, double, std::string_view>;

struct Parameter {
  std::string_view key;      // In JSON. With hyphens, it is the flag.
  std::string_view alias{};  // Another flag for it.
  std::string meaning;
  std::string valid;                                     // The values, for people.
  std::function<bool(Config&, std::string_view)> parse;  // False if the text is not valid.
  std::function<Value(const Config&)> value;
  std::function<std::string(const Config&)> label{};  // Needed unless it is a name or a count.
  std::string_view unit{};  // What `parse` needs after the bare number that `value` gives.
};

// These change which pages a workload visits.
inline constexpr std::array<std::string_view, 6> keys_of_visits{
    "dataset", "selectivity", "blocks", "stop_after", "write_ratio", "skew"};

// From the one that varies slowest in a sweep to the fastest.
std::span<const Parameter> parameters();

std::string flag_of(std::string_view key);
std::string label_of(const Parameter& parameter, const Config& config);
std::string label_of(std::string_view key, const Config& config);

// Every parameter's value. Two configurations are the same if these are.
std::vector<Value> values_of(const Config& config);

// The method, or the number of workers where that is fixed.
std::string contender(const Config& config);

}  // namespace aiobench
