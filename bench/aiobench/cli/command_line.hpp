#pragma once

#include <optional>

#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/timing.hpp"

namespace aiobench {

struct Invocation {
  enum class Action : std::uint8_t { run, study, report, tune, doctor };

  Action action = Action::run;
  Experiment experiment{};
  bool may_shrink = false;                      // A quick study whose size was not given.
  bool shows_findings = false;                  // A study whose results go to a file.
  std::vector<std::filesystem::path> inputs{};  // Of a report.
  Seconds budget{};                             // Of tuning.
  bool like_pg18 = false;                       // Likewise.
};

// Gives nothing after it has printed the help or the version. Throws UsageError.
std::optional<Invocation> parse_command_line(int argc, const char* const* argv);

}  // namespace aiobench
