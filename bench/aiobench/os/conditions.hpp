// The circumstances of a measurement, beside the machine: when, on what, and with what else
// running.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "aiobench/base/logger.hpp"
#include "aiobench/measure/timing.hpp"

namespace aiobench {

// A text is empty where it is unknown.
struct Conditions {
  [[nodiscard]] bool is_busy() const { return other_cpu_share >= 0.25; }

  std::string date{};  // In UTC, as ISO 8601 writes it.
  std::string device{};
  std::string file_system{};
  std::string mount_options{};
  std::optional<double> load_average{};  // Of the minute before the start.
  // The share of our CPUs' time that other programs and the hypervisor took. Unknown if the runs
  // were too short for the kernel's ticks to tell.
  std::optional<double> other_cpu_share{};
};

// Make it just before the runs.
class ConditionsMeter {
 public:
  // `place` is the data's file or folder.
  explicit ConditionsMeter(const std::filesystem::path& place);

  // Warns if the machine was busy. Children that have not been waited for count as other programs.
  [[nodiscard]] Conditions finish(Logger& logger) const;

 private:
  struct CpuTimes {
    Seconds all{};  // Idle time too.
    Seconds busy{};
    Seconds ours{};
  };

  static CpuTimes cpu_times();

  Conditions at_start_;
  CpuTimes before_ = cpu_times();
};

}  // namespace aiobench
