#include "aiobench/study/study.hpp"

#include <atomic>
#include <cmath>
#include <csignal>
#include <numeric>

#include "aiobench/base/random.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/formats/write.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/run/runner.hpp"
#include "aiobench/study/estimate.hpp"
#include "aiobench/study/journal.hpp"

namespace aiobench {
namespace {

// Half of the three minutes that are promised, because it is an estimate.
constexpr Seconds quick_limit{90};

std::atomic<bool> interrupted{false};

// A second signal ends the process, and the journal has all but the last run.
void finish_run_at_signal() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

std::string roughly(Seconds time) {
  if (time < Seconds(100)) return fmt::format("{:.0f} seconds", 5 * std::ceil(time.count() / 5));
  if (time < Seconds(6000)) return fmt::format("{:.0f} minutes", time.count() / 60);
  return fmt::format("{:.1f} hours", time.count() / 3600);
}

struct Turn {
  std::size_t outcome;
  Seconds estimate;
};

// The runs that remain. Each round has its own order, so a slow minute harms no one setting.
std::vector<Turn> schedule(const Plan& plan, std::span<const Outcome> outcomes,
                           const Estimator& estimator) {
  std::vector<std::size_t> order(outcomes.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Turn> turns;
  for (std::uint32_t round = 0; round < plan.runs; ++round) {
    shuffle(order, random_bits(plan.seed, round));
    for (const std::size_t index : order) {
      const Outcome& outcome = outcomes[index];
      if (outcome.runs.size() > round) continue;
      turns.push_back(
          {index, estimator.time_for(std::span(&outcome.config, 1), outcome.data.bytes)});
    }
  }
  return turns;
}

Seconds announce(const Plan& plan, std::span<const Outcome> outcomes, std::span<const Turn> turns,
                 Console& console) {
  Seconds total{};
  double written = 0;
  for (const Turn& turn : turns) {
    total += turn.estimate;
    written += Estimator::bytes_written(outcomes[turn.outcome].config, plan.size_bytes);
  }
  console.say(fmt::format(
      "study {}: {} runs of {} configurations will take about {}{}", plan.study, turns.size(),
      outcomes.size(), roughly(total),
      written == 0
          ? ""
          : ", and write " + format_size(static_cast<std::uint64_t>(written)) + " in all"));
  if (total > Seconds(1800))
    console.say("--quick takes under three minutes, and any flag narrows the study");
  return total;
}

std::string findings_text(const Plan& plan, std::span<const Outcome> outcomes) {
  std::string text;
  for (const Findings& topic : findings_of(ResultSet(plan.output, document_of(plan, outcomes)))) {
    text += fmt::format("{}{}\n", text.empty() ? "" : "\n", topic.title);
    for (const std::string& sentence : topic.sentences) text += fmt::format("- {}\n", sentence);
  }
  return text;
}

}  // namespace

ExitStatus run_study(const Invocation& invocation, Console& console) {
  Plan plan = invocation.plan;
  Runner runner(plan, console);
  const Estimator estimator(plan);
  const Journal journal(plan);
  if (invocation.may_shrink) {
    plan.size_bytes = journal.begin(
        estimator.size_to_fit(plan.configs, plan.size_bytes, quick_limit / plan.runs));
  }
  std::vector<Outcome> outcomes = runner.prepare(plan.configs);
  const std::size_t restored = journal.restore(outcomes);
  const std::vector<Turn> turns = schedule(plan, outcomes, estimator);
  const Seconds total = announce(plan, outcomes, turns, console);
  if (restored > 0)
    console.say(fmt::format("resuming after {} runs; delete {} to start again", restored,
                            journal.path().string()));
  make_data_files(plan, console);

  finish_run_at_signal();
  Seconds spent{};
  Seconds foreseen{};
  for (std::size_t done = 0; done < turns.size() && !interrupted; ++done) {
    Outcome& outcome = outcomes[turns[done].outcome];
    const double error = done < 10 ? 1 : spent / foreseen;
    const std::string progress = fmt::format("[{}/{}] about {} left", done + 1, turns.size(),
                                             roughly((total - foreseen) * error));
    if (done * 10 / turns.size() != (done + 1) * 10 / turns.size()) console.log_progress(progress);
    console.progress(progress + ": " + describe_run(outcome.config));
    foreseen += turns[done].estimate;
    spent += time_of([&] {
      const Json figures = outcome.can_run() ? runner.run_once(outcome) : Json();
      if (!figures.is_null()) journal.add(turns[done].outcome, outcome, figures);
    });
  }
  console.progress({});

  std::erase_if(outcomes,
                [](const Outcome& outcome) { return outcome.status == Outcome::Status::pending; });
  if (!outcomes.empty()) write_results(plan, outcomes);
  if (interrupted)
    fail("interrupted: the results so far are written, and the same command resumes");
  journal.remove();
  if (invocation.shows_findings) {
    write_output({}, findings_text(plan, outcomes));
    if (plan.format == Format::json)
      console.say(fmt::format("for charts: aiobench report {}", plan.output.string()));
  }
  return status_of(outcomes);
}

}  // namespace aiobench
