// aiobench: replays scans through pageio. docs/reference/aiobench.md is its manual.
#include <cstdio>
#include <exception>

#include "aiobench/advice/doctor.hpp"
#include "aiobench/advice/tune.hpp"
#include "aiobench/cli/command_line.hpp"
#include "aiobench/formats/advice.hpp"
#include "aiobench/formats/json.hpp"
#include "aiobench/formats/miss_curve.hpp"
#include "aiobench/formats/verification.hpp"
#include "aiobench/os/output_file.hpp"
#include "aiobench/report/changes.hpp"
#include "aiobench/report/page.hpp"
#include "aiobench/run/plain_run.hpp"
#include "aiobench/study/study.hpp"

namespace aiobench {
namespace {

ExitStatus run(int argc, const char* const* argv) {
  Logger logger;
  const std::optional<Invocation> invocation = parse_command_line(argc, argv, logger);
  if (!invocation) return success;
  const Experiment& experiment = invocation->experiment;
  check_writable(experiment.output);
  switch (invocation->action) {
    case Invocation::Action::run: return run_experiment(experiment, logger);
    case Invocation::Action::study: return run_study(experiment, invocation->study, logger);
    case Invocation::Action::report:
      write_output(experiment.output, make_page(invocation->inputs));
      logger.say("wrote " + experiment.output.string());
      break;
    case Invocation::Action::compare: {
      const ResultSet before = read_results(invocation->inputs[0]);
      const ResultSet after = read_results(invocation->inputs[1]);
      const Changes changes(before, after);
      if (!changes.has_matches()) fail("{}", changes.text());
      write_output({}, changes.text());
      return invocation->fails_on_regression && changes.has_regression() ? failure : success;
    }
    case Invocation::Action::tune: {
      const Advice advice = tune(experiment, invocation->tuning, logger);
      write_output(experiment.output, experiment.format == Format::json
                                          ? format_json(experiment, advice)
                                          : format_text(experiment, advice));
      break;
    }
    case Invocation::Action::verify: {
      const Verification found =
          verify(invocation->inputs, experiment, invocation->filenode, logger);
      write_output(experiment.output, format_verification(experiment, found));
      return found.exit_status();
    }
    case Invocation::Action::misses:
      write_output(
          experiment.output,
          format_curve(experiment, count_misses(experiment, invocation->pool_sizes, logger)));
      break;
    case Invocation::Action::doctor: write_output({}, diagnose(experiment)); break;
  }
  return success;
}

}  // namespace
}  // namespace aiobench

int main(int argc, char** argv) {
  try {
    return aiobench::run(argc, argv);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "aiobench: %s\n", error.what());
    const bool usage = dynamic_cast<const aiobench::UsageError*>(&error) != nullptr;
    return usage ? aiobench::bad_usage : aiobench::failure;
  }
}
