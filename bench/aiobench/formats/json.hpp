// Files of results in JSON, written and read back.
#pragma once

#include <filesystem>
#include <istream>
#include <string>

#include "aiobench/config/experiment.hpp"
#include "aiobench/results/result.hpp"
#include "aiobench/results/result_set.hpp"

namespace aiobench {

std::string format_json(const Experiment& experiment, const Results& results);

// These throw, naming the file, unless it holds aiobench's results.
ResultSet read_results(const std::filesystem::path& path);
ResultSet parse_results(std::istream& input, const std::string& name);

}  // namespace aiobench
