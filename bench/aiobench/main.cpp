// aiobench: replays scans through pageio. docs/aiobench.md is its manual.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <iostream>

#include "aiobench/command_line.hpp"
#include "aiobench/errors.hpp"
#include "aiobench/output.hpp"
#include "aiobench/runner.hpp"
#include "aiobench/table.hpp"

namespace aiobench {
namespace {

enum ExitStatus : std::uint8_t { success = 0, failure = 1, bad_usage = 2 };

// Before the runs, so that their results are not lost; without truncating, so that old ones are
// not.
void check_writable(const std::filesystem::path& output) {
  if (output.empty()) return;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(output));
  if (!std::ofstream(output, std::ios::app)) fail_with_errno(output, "write");
  if (!existed) std::filesystem::remove(output);
}

void write_results(const Plan& plan, std::span<const Outcome> outcomes) {
  auto* format = format_table;
  if (plan.format == Format::json) format = format_json;
  if (plan.format == Format::csv) format = format_csv;
  std::ofstream file;
  if (!plan.output.empty()) file.open(plan.output);
  std::ostream& out = plan.output.empty() ? std::cout : file;
  if (!(out << format(plan, outcomes) << std::flush)) {
    fail_with_errno(plan.output.empty() ? "standard output" : plan.output, "write");
  }
}

ExitStatus run(int argc, const char* const* argv) {
  const std::optional<Plan> plan = parse_command_line(argc, argv);
  if (!plan) return success;
  check_writable(plan->output);
  Console console;
  const std::vector<Outcome> outcomes = run_plan(*plan, console);
  console.progress({});
  write_results(*plan, outcomes);

  const auto any = [&](Outcome::Status status) {
    return std::ranges::count(outcomes, status, &Outcome::status) > 0;
  };
  return any(Outcome::Status::ok) && !any(Outcome::Status::failed) ? success : failure;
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
