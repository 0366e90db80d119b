// Runs configurations, one run at a time. Whoever calls it chooses their order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/os/scratch_file.hpp"
#include "aiobench/os/workspace.hpp"
#include "aiobench/results/result.hpp"
#include "aiobench/traces/pages.hpp"

namespace aiobench {

// Logs what was skipped, and names every page that failed.
class Runner {
 public:
  // Both must outlive it. Reads the trace.
  Runner(const Experiment& experiment, Logger& logger);

  // The least size of data that holds the trace, in whole mebibytes.
  [[nodiscard]] std::uint64_t bytes_for_trace() const;

  // A result without runs for each, and for each of the user's files. Throws if an input is
  // unusable.
  [[nodiscard]] std::vector<Result> prepare(std::span<const Config> configs) const;

  // The data files must exist. Returns the run's metrics, or nothing if it was skipped or failed.
  std::optional<Metrics> run_once(Result& result);

 private:
  [[nodiscard]] TracePages pages_of_trace(const Result& result) const;
  const AccessPattern& pattern_for(const Result& result);
  DataFile provide_storage(const Config& config, DataFile data);
  pageio::Result<Measurement> run_workload(const Result& result, const Config& config);
  void prepare_cache(const PageCache& cache, Cache state, const DataFile& data);
  void check_is_written(const PageCache& cache, const Config& config, const DataFile& data);
  void check_residency(const Result& result, std::optional<double> resident);
  void report_errors(Result& result, std::vector<pageio::Error> errors);

  const Experiment& experiment_;
  Logger& logger_;
  Trace trace_;
  std::string pattern_key_;
  AccessPattern pattern_;
  std::map<std::string, ScratchFile> unnamed_data_;
  std::optional<Workspace> workspace_;
  std::optional<ScratchFile> scratch_;
  std::string scratch_key_;
  std::filesystem::path loaded_;
  std::set<std::pair<std::filesystem::path, bool>> checked_;
};

// For a line of progress.
std::string describe_run(const Config& config);

}  // namespace aiobench
