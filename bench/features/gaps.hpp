// Google Benchmark's console output, and then each feature beside its floor, the worst gap first.
#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace features {

class GapReporter : public benchmark::ConsoleReporter {
 public:
  GapReporter() : ConsoleReporter(OO_None) {}

  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

  [[nodiscard]] bool has_failure() const { return has_failure_; }

 private:
  // The median seconds of a turn, by feature and input, and then by interface.
  std::map<std::string, std::map<std::string, double>> seconds_;
  bool has_failure_ = false;
};

}  // namespace features
