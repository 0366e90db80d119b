#include "aiobench/study/study.hpp"

#include <cmath>
#include <ranges>

#include "aiobench/base/units.hpp"
#include "aiobench/formats/saved_runs.hpp"
#include "aiobench/formats/write.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/output_file.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/run/rounds.hpp"

namespace aiobench {
namespace {

std::string roughly(Seconds time) {
  if (time < Seconds(100)) return fmt::format("{:.0f} seconds", 5 * std::ceil(time.count() / 5));
  if (time < Seconds(6000)) return fmt::format("{:.0f} minutes", time.count() / 60);
  return fmt::format("{:.1f} hours", time.count() / 3600);
}

}  // namespace

ExitStatus run_study(Experiment experiment, StudyOptions options, Logger& logger) {
  const Deadline end = now() + options.budget;
  const SavedRuns saved(experiment);
  Runner runner(experiment, logger);
  if (saved.size_bytes) {
    experiment.size_bytes = *saved.size_bytes;
  } else if (experiment.sizing == Sizing::to_the_budget) {
    // Half of the budget, because it is an estimate, and more runs may be needed.
    experiment.size_bytes = size_to_fit(experiment, options.budget / 2 / experiment.runs, logger);
  } else if (experiment.sizing == Sizing::to_the_trace) {
    experiment.size_bytes = runner.bytes_for_trace();
  }
  Results results{runner.prepare(experiment.configs)};
  logger.say(fmt::format("study {}: {} of {} configurations{}", experiment.study,
                         format_count(experiment.runs, "round"), results.all.size(),
                         experiment.adds_runs ? ", and then more where it cannot yet tell, until " +
                                                    roughly(options.budget) + " have passed"
                                              : ""));
  const std::size_t restored = saved.restore(results.all);
  if (restored > 0)
    logger.say(fmt::format("resuming after {}; delete {} to start again",
                           format_count(restored, "run"), saved.path.string()));
  make_data_files(experiment, logger);

  // A second signal ends the process, and loses the present round.
  defer_signals({SIGINT, SIGTERM}, /*only_once=*/true);
  const ConditionsMeter meter(experiment.place());
  const auto after_round = [&, start = now()](std::size_t round) {
    saved.save(experiment.size_bytes, results.all);
    if (round == 0 && restored == 0 && experiment.runs > 1 && !interrupted) {
      logger.say(fmt::format("the other {} will take about {}",
                             format_count(experiment.runs - 1, "round"),
                             roughly((now() - start) * (experiment.runs - 1))));
    }
  };
  run_rounds(experiment, {{options.key}, end, after_round}, runner, results.all, logger);
  results.conditions = meter.finish(logger);

  std::erase_if(results.all,
                [](const Result& result) { return result.status == Result::Status::pending; });
  if (!results.all.empty()) write_results(experiment, results);
  if (interrupted)
    fail("interrupted: the results so far are written, and the same command resumes");
  remove(saved.path);
  if (options.shows_findings) {
    write_output({}, study_text({.provenance = {.study = experiment.study},
                                 .looks = experiment.looks(),
                                 .points = points_of(results.all)}));
    if (experiment.format == Format::json)
      logger.say(fmt::format("for charts: aiobench report {}", experiment.output.string()));
  }
  return exit_status_of(results.all);
}

}  // namespace aiobench
