#include "aiobench/run/plain_run.hpp"

#include <algorithm>

#include "aiobench/config/parameters.hpp"
#include "aiobench/config/sweep.hpp"
#include "aiobench/formats/table.hpp"
#include "aiobench/formats/write.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/output_file.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/run/rounds.hpp"

namespace aiobench {
namespace {

using Status = Result::Status;

// It adds runs for so long. An interval needs about eight to be of use.
constexpr Seconds budget{55};
constexpr int rounds_wanted = 8;

// Only a sequential scan is sure to have seen every page.
void say_what_was_verified(std::span<const Result> results, Logger& logger) {
  for (const Result& result : results) {
    const Config& config = result.config;
    const auto has_failed = [&](const Result& other) {
      return other.status == Status::failed && other.data.path == result.data.path;
    };
    if (result.is_ok() && !result.data.is_ours && config.workload->traits.name == "seq" &&
        config.checksum != pageio::Checksum::Algorithm::none &&
        std::ranges::none_of(results, has_failed)) {
      logger.say(fmt::format("{}: all {} blocks are verified", result.data.path.string(),
                             result.data.bytes / config.block_bytes));
    }
  }
}

// A fixed number of workers means little without `sync` and the automatic number beside it.
void add_baselines(std::vector<Config>& configs) {
  std::vector<Config> all;
  for (const pageio::Method method : {pageio::Method::sync, pageio::Method::worker}) {
    for (Config config : configs) {
      if (config.method != pageio::Method::worker || !config.workers || config.like_pg18) continue;
      config.method = method;
      config.workers.reset();
      all.push_back(config);
    }
  }
  // They come first, unless the user has asked for the same.
  for (Config& baseline : all) {
    baseline.is_baseline = std::ranges::count(configs, values_of(baseline), values_of) == 0;
  }
  configs.insert(configs.begin(), all.begin(), all.end());
  configs = without_repeats(std::move(configs));
}

}  // namespace

ExitStatus run_experiment(Experiment experiment, Logger& logger) {
  const Deadline end = now() + budget;
  const std::size_t empty_files = std::erase_if(experiment.files, [&](const auto& file) {
    std::error_code unusable;  // The runner says why.
    const bool is_empty = std::filesystem::file_size(file, unusable) == 0;
    if (is_empty)
      logger.say(fmt::format("{} is empty: it has no page to read or verify", file.string()));
    return is_empty;
  });
  if (empty_files > 0 && experiment.files.empty()) {
    write_results(experiment, {});
    return success;
  }
  const bool prints_table = experiment.format == Format::table || !experiment.output.empty();
  if (prints_table && experiment.files.empty()) add_baselines(experiment.configs);
  if (experiment.sizing == Sizing::to_the_budget)
    experiment.size_bytes = size_to_fit(experiment, budget / rounds_wanted, logger);

  Runner runner(experiment, logger);
  if (experiment.sizing == Sizing::to_the_trace) experiment.size_bytes = runner.bytes_for_trace();
  Results results{runner.prepare(experiment.configs)};
  make_data_files(experiment, logger);
  // A file whose torn pages are repaired has a name, which must be removed.
  if (std::ranges::any_of(experiment.configs, &Config::repairs_torn_pages))
    defer_signals({SIGINT, SIGTERM, SIGHUP});
  const ConditionsMeter meter(experiment.place());
  run_rounds(experiment, {.keys = swept_choices(experiment.configs), .end = end}, runner,
             results.all, logger);
  check_interrupted();
  say_what_was_verified(results.all, logger);
  results.conditions = meter.finish(logger);

  const std::string table =
      !prints_table
          ? ""
          : format_table(experiment, results.all) +
                summary_text({.looks = experiment.looks(), .points = points_of(results.all)});
  std::erase_if(results.all, [](const Result& result) { return result.config.is_baseline; });
  if (experiment.format != Format::table) {
    write_results(experiment, results);
  } else if (!experiment.output.empty()) {
    write_output(experiment.output, table);
  }
  write_output({}, table);
  return exit_status_of(results.all);
}

}  // namespace aiobench
