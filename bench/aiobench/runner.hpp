// Carries out a plan. Configurations take turns, run by run, so that noise falls on all alike.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "aiobench/console.hpp"
#include "aiobench/measure.hpp"
#include "aiobench/plan.hpp"

namespace aiobench {

struct Outcome {
  enum class Status : std::uint8_t { ok, skipped, failed };

  // The slower of the two middle ones, for an even number. Needs Status::ok.
  [[nodiscard]] const Measurement& median() const { return runs[runs.size() / 2]; }

  Config config;
  DataFile data{};
  std::uint64_t pool_bytes = 0;
  Status status = Status::ok;
  std::string reason{};
  std::vector<Measurement> runs{};  // The fastest first.
};

// Says on `console` what was skipped, and names every page that failed.
std::vector<Outcome> run_plan(const Plan& plan, Console& console);

}  // namespace aiobench
