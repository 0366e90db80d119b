// The runs that a study has finished, from which it resumes.
#pragma once

#include <optional>
#include <span>

#include "aiobench/config/experiment.hpp"
#include "aiobench/results/result.hpp"

namespace aiobench {

// Results have only the median run's figures, so these lie in a file of their own.
class SavedRuns {
 public:
  // Only the same command finds them again. Throws if the file is damaged.
  explicit SavedRuns(const Experiment& experiment);

  std::size_t restore(std::span<Result> results) const;  // Returns the number of runs.
  void save(std::uint64_t bytes, std::span<const Result> results) const;

  std::filesystem::path path;
  std::optional<std::uint64_t> size_bytes;  // Of the data that they were made with.

 private:
  std::vector<Result> saved_;  // With only their runs and the size of their pool.
};

}  // namespace aiobench
