#include "aiobench/study/study.hpp"

#include <cmath>
#include <numeric>

#include "aiobench/base/random.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/formats/write.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/output_file.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/run/runner.hpp"
#include "aiobench/study/estimate.hpp"
#include "aiobench/study/journal.hpp"

namespace aiobench {
namespace {

// Half of the three minutes that are promised, because it is an estimate.
constexpr Seconds quick_limit{90};

std::string roughly(Seconds time) {
  if (time < Seconds(100)) return fmt::format("{:.0f} seconds", 5 * std::ceil(time.count() / 5));
  if (time < Seconds(6000)) return fmt::format("{:.0f} minutes", time.count() / 60);
  return fmt::format("{:.1f} hours", time.count() / 3600);
}

struct Turn {
  std::size_t result;
  Seconds estimate;
};

// The runs that remain. Each round has its own order, so a slow minute harms no one setting.
std::vector<Turn> schedule(const Experiment& experiment, std::span<const Result> results,
                           const Estimator& estimator) {
  std::vector<std::size_t> order(results.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Turn> turns;
  for (std::uint32_t round = 0; round < experiment.runs; ++round) {
    shuffle(order, random_bits(experiment.seed, round));
    for (const std::size_t index : order) {
      const Result& result = results[index];
      if (result.runs.size() > round) continue;
      turns.push_back({index, estimator.time_for(std::span(&result.config, 1), result.data.bytes)});
    }
  }
  return turns;
}

Seconds announce(const Experiment& experiment, std::span<const Result> results,
                 std::span<const Turn> turns, Logger& logger) {
  Seconds total{};
  double written = 0;
  for (const Turn& turn : turns) {
    total += turn.estimate;
    const Config& config = results[turn.result].config;
    written +=
        config.workload->estimate_bytes_written(config, static_cast<double>(experiment.size_bytes));
  }
  logger.say(fmt::format(
      "study {}: {} runs of {} configurations will take about {}{}", experiment.study, turns.size(),
      results.size(), roughly(total),
      written == 0
          ? ""
          : ", and write " + format_size(static_cast<std::uint64_t>(written)) + " in all"));
  if (total > Seconds(1800))
    logger.say("--quick takes under three minutes, and any flag narrows the study");
  return total;
}

std::string findings_text(std::span<const Result> results) {
  std::string text;
  for (const Findings& topic : findings_of({.points = points_of(results)})) {
    text += fmt::format("{}{}\n", text.empty() ? "" : "\n", topic.title);
    for (const std::string& sentence : topic.sentences) text += fmt::format("- {}\n", sentence);
  }
  return text;
}

}  // namespace

ExitStatus run_study(Experiment experiment, StudyOptions options, Logger& logger) {
  Runner runner(experiment, logger);
  const Estimator estimator(experiment);
  const Journal journal(experiment);
  if (options.may_shrink) {
    experiment.size_bytes = journal.begin(estimator.size_to_fit(
        experiment.configs, experiment.size_bytes, quick_limit / experiment.runs));
  }
  std::vector<Result> results = runner.prepare(experiment.configs);
  const std::size_t restored = journal.restore(results);
  const std::vector<Turn> turns = schedule(experiment, results, estimator);
  const Seconds total = announce(experiment, results, turns, logger);
  if (restored > 0)
    logger.say(fmt::format("resuming after {} runs; delete {} to start again", restored,
                           journal.path().string()));
  make_data_files(experiment, logger);

  // A second signal ends the process, and the journal has all but the last run.
  defer_signals({SIGINT, SIGTERM}, /*only_once=*/true);
  Seconds spent{};
  Seconds foreseen{};
  for (std::size_t done = 0; done < turns.size() && !interrupted; ++done) {
    Result& result = results[turns[done].result];
    const double error = done < 10 ? 1 : spent / foreseen;
    const std::string progress = fmt::format("[{}/{}] about {} left", done + 1, turns.size(),
                                             roughly((total - foreseen) * error));
    if (done * 10 / turns.size() != (done + 1) * 10 / turns.size()) logger.log_progress(progress);
    logger.progress(progress + ": " + describe_run(result.config));
    foreseen += turns[done].estimate;
    spent += time_of([&] {
      if (!result.can_run()) return;
      if (const auto run = runner.run_once(result)) journal.add(turns[done].result, result, *run);
    });
  }
  logger.progress({});

  std::erase_if(results,
                [](const Result& result) { return result.status == Result::Status::pending; });
  if (!results.empty()) write_results(experiment, results);
  if (interrupted)
    fail("interrupted: the results so far are written, and the same command resumes");
  journal.remove();
  if (options.shows_findings) {
    write_output({}, findings_text(results));
    if (experiment.format == Format::json)
      logger.say(fmt::format("for charts: aiobench report {}", experiment.output.string()));
  }
  return exit_status_of(results);
}

}  // namespace aiobench
