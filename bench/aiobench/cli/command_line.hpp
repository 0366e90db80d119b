#pragma once

#include <optional>

#include "aiobench/advice/tune.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/misses/misses.hpp"
#include "aiobench/study/study.hpp"

namespace aiobench {

struct Invocation {
  enum class Action : std::uint8_t { run, study, report, compare, tune, doctor, verify, misses };

  Action action = Action::run;
  Experiment experiment{};
  StudyOptions study{};
  std::vector<std::filesystem::path> inputs{};  // Of a report, a comparison or a verification.
  std::optional<std::uint64_t> filenode{};      // The one relation to verify.
  bool fails_on_regression = false;
  TuneOptions tuning{};
  std::vector<PoolSize> pool_sizes{};  // For `misses`.
};

// Gives nothing after it has printed the help or the version. Throws UsageError.
std::optional<Invocation> parse_command_line(int argc, const char* const* argv, Logger& logger);

}  // namespace aiobench
