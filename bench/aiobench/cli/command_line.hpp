#pragma once

#include <optional>

#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/timing.hpp"
#include "aiobench/study/study.hpp"

namespace aiobench {

struct Invocation {
  enum class Action : std::uint8_t { run, study, report, tune, doctor };

  Action action = Action::run;
  Experiment experiment{};
  StudyOptions study{};
  std::vector<std::filesystem::path> inputs{};  // Of a report.
  Seconds budget{};                             // Of tuning.
};

// Gives nothing after it has printed the help or the version. Throws UsageError.
std::optional<Invocation> parse_command_line(int argc, const char* const* argv);

}  // namespace aiobench
