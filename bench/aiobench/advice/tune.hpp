// Finds good settings for a disk within a budget of time.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "aiobench/advice/race.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/os/conditions.hpp"

namespace aiobench {

struct TuneOptions {
  Seconds budget{};
  bool may_shrink = true;            // The size of the data was not given.
  std::filesystem::path postgres{};  // If it is set, a real server is timed.
};

struct Advice {
  enum class Outcome : std::uint8_t { change, keep_defaults, inconclusive };

  Outcome outcome = Outcome::inconclusive;
  Config defaults{};               // With `like_pg18` if the advice is for PostgreSQL.
  Config settings{};               // The defaults, unless the outcome is `change`.
  Comparison gain{};               // For `change`, on fresh runs.
  std::string postgres_version{};  // Empty unless a real server was timed.
  std::string workers_setting = "io_workers";
  std::optional<Candidate> likeliest{};  // For `inconclusive`: what seemed to beat the defaults.
  std::vector<std::string> scans{};
  std::uint64_t size_bytes = 0;
  std::vector<Race> races{};
  Conditions conditions{};
};

// Settles one setting after another, from `advice.defaults`, and then races the result against
// those.
void choose_settings(Advice& advice, const TimeScans& time_scans, Deadline last);

// Of the experiment's configurations, only --clients counts.
Advice tune(Experiment experiment, const TuneOptions& options, Logger& logger);

}  // namespace aiobench
