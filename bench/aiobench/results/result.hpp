// What is known of one configuration.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "aiobench/config/parameters.hpp"
#include "aiobench/measure/data_file.hpp"
#include "aiobench/measure/measurement.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {

// A median, and the range around it.
struct Spread {
  // Whether the two cannot be told apart: their ranges overlap, or they lie within 3%.
  [[nodiscard]] bool ties_with(const Spread& other) const;

  double median = 0;
  double least = 0;
  double most = 0;
};

// Their geometric means.
Spread mean_of(std::span<const Spread> spreads);

// A run under the keys that docs/aiobench.md lists. Those that do not apply are null.
Json figures_of(const Measurement& run);

// The same keys, all null.
Json blanked(Json object);

struct Result {
  enum class Status : std::uint8_t { pending, ok, skipped, failed };

  void add_run(Json figures);
  [[nodiscard]] bool is_ok() const { return status == Status::ok; }
  [[nodiscard]] bool can_run() const { return status <= Status::ok; }

  // These need Status::ok. For an even number, the median is the slower of the middle two.
  [[nodiscard]] const Json& median() const { return runs[runs.size() / 2]; }
  [[nodiscard]] Spread seconds() const;

  Config config;
  DataFile data{};
  std::uint64_t pool_bytes = 0;
  Status status = Status::pending;
  std::string reason{};
  std::vector<Json> runs{};  // The fastest first.
};

NLOHMANN_JSON_SERIALIZE_ENUM(Result::Status, {{Result::Status::pending, "pending"},
                                              {Result::Status::ok, "ok"},
                                              {Result::Status::skipped, "skipped"},
                                              {Result::Status::failed, "failed"}})

}  // namespace aiobench
