// What is known of one configuration.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "aiobench/base/errors.hpp"
#include "aiobench/config/config.hpp"
#include "aiobench/measure/data_file.hpp"
#include "aiobench/os/conditions.hpp"
#include "aiobench/results/metrics.hpp"
#include "aiobench/results/spread.hpp"

namespace aiobench {

struct Result {
  enum class Status : std::uint8_t { pending, ok, skipped, failed };

  void add_run(Metrics run);
  [[nodiscard]] bool is_ok() const { return status == Status::ok; }
  [[nodiscard]] bool can_run() const { return status <= Status::ok; }

  // These need Status::ok. For an even number, the median is the slower of the middle two.
  [[nodiscard]] const Metrics& median() const;
  [[nodiscard]] Spread seconds() const;  // The wall times.
  [[nodiscard]] std::vector<double> compared_times()
      const;  // What decides which is faster, for each run.

  Config config;
  DataFile data{};
  std::uint64_t pool_bytes = 0;
  std::string trace_digest{};  // Empty unless it replays one.
  Status status = Status::pending;
  std::string reason{};
  std::vector<Metrics> runs{};  // In the order in which they ran.
};

// Of one command.
struct Results {
  std::vector<Result> all;
  Conditions conditions{};
};

std::string_view name_of(Result::Status status);

// Success if something ran and nothing failed.
ExitStatus exit_status_of(std::span<const Result> results);

}  // namespace aiobench
