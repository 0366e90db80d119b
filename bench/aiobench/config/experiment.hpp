// All that one invocation is to do.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "aiobench/config/config.hpp"
#include "aiobench/results/comparison.hpp"
#include "aiobench/traces/trace.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {

enum class Format : std::uint8_t { table, json, csv };

enum class Sizing : std::uint8_t { as_given, to_the_budget, to_the_trace };

// An empty path is one that was not given.
struct Experiment {
  [[nodiscard]] bool uses_scratch_file(const Config& config) const {
    return (unnamed_data && files.empty()) || config.workload->writes(config);
  }
  [[nodiscard]] std::size_t looks() const { return adds_runs ? adaptive_looks : 1; }
  [[nodiscard]] const std::filesystem::path& place() const {
    return files.empty() ? directory : files[0];
  }

  std::vector<Config> configs{};
  std::uint64_t size_bytes = std::uint64_t{1} << 30;
  Sizing sizing = Sizing::as_given;
  std::filesystem::path directory = ".";
  std::vector<std::filesystem::path> files{};  // The user's. Each gets every configuration.
  std::filesystem::path trace{};
  TraceOptions trace_options{};
  std::filesystem::path worker_path{};
  std::uint32_t runs = 3;
  bool adds_runs = false;  // Beyond `runs`, until its comparisons are decided.
  std::uint64_t seed = 1;
  Format format = Format::table;
  std::filesystem::path output{};
  std::string command{};      // As it was typed.
  std::string study{};        // Its name.
  bool unnamed_data = false;  // Scans read a scratch file too, so that nothing is left behind.
};

}  // namespace aiobench
