// Runs a study: in shuffled order, saving as it goes.
#pragma once

#include "aiobench/base/errors.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/timing.hpp"

namespace aiobench {

struct StudyOptions {
  std::string_view key{};       // As Study's.
  Seconds budget{};             // It adds no run that it expects to end later.
  bool shows_findings = false;  // Its results go to a file, which leaves standard output free.
};

ExitStatus run_study(Experiment experiment, StudyOptions options, Logger& logger);

}  // namespace aiobench
