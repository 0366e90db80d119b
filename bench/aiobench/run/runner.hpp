// Runs configurations, one run at a time. Whoever calls it chooses their order.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/os/scratch_file.hpp"
#include "aiobench/results/result.hpp"
#include "aiobench/traces/trace.hpp"

namespace aiobench {

// Says on the console what was skipped, and names every page that failed.
class Runner {
 public:
  // Both must outlive it. Reads the trace.
  Runner(const Plan& plan, Console& console);

  // An outcome without runs for each. Throws if an input is unusable.
  [[nodiscard]] std::vector<Outcome> prepare(std::span<const Config> configs) const;

  // The data files must exist. Returns the run's figures, or null if it was skipped or failed.
  Json run_once(Outcome& outcome);

 private:
  const Workload& workload_for(const Outcome& outcome);
  DataFile filled_scratch_file(const Config& config, DataFile data);
  pageio::Result<Measurement> measure_scan(const Outcome& outcome, const Config& config);
  void prepare_cache(const PageCache& cache, Cache state, const DataFile& data);
  void check_residency(const Outcome& outcome, std::optional<double> resident);
  void report_errors(Outcome& outcome, std::vector<pageio::Error> errors);

  const Plan& plan_;
  Console& console_;
  Trace trace_;
  std::string workload_key_;
  Workload workload_;
  std::optional<ScratchFile> scratch_;
  std::string scratch_key_;
  std::filesystem::path loaded_;
};

// For a line of progress.
std::string describe_run(const Config& config);

// Configurations take turns, run by run, so that noise falls on all alike.
std::vector<Outcome> run_plan(const Plan& plan, Console& console);

}  // namespace aiobench
