// Where results go, and their forms for programs.
#pragma once

#include <span>
#include <string>

#include "aiobench/base/errors.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/results/result.hpp"

namespace aiobench {

inline constexpr int results_schema = 1;

Json document_of(const Experiment& experiment, std::span<const Result> results);

// Call it before the runs, so that their results are not lost. It leaves an old file as it is.
void check_writable(const std::filesystem::path& output);

// An empty path is standard output.
void write_output(const std::filesystem::path& output, const std::string& text);
void write_results(const Experiment& experiment, std::span<const Result> results);

ExitStatus status_of(std::span<const Result> results);

}  // namespace aiobench
