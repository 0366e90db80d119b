// The runs that a study has finished, one to a line, so that it can resume.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "aiobench/config/experiment.hpp"
#include "aiobench/formats/journal_entry.hpp"
#include "aiobench/results/result.hpp"

namespace aiobench {

class Journal {
 public:
  // Its name follows from what the experiment measures, so only the same study finds it again.
  // Throws if an entry is damaged.
  explicit Journal(const Experiment& experiment);

  // The size of the data that it was begun with. For a new journal that is `proposed`.
  [[nodiscard]] std::uint64_t begin(std::uint64_t proposed) const;

  // Returns the number of runs. A line that an interruption cut short is passed over.
  std::size_t restore(std::span<Result> results) const;

  void add(std::size_t index, const Result& result, const Metrics& run) const;
  void remove() const { std::filesystem::remove(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void append(const std::string& line) const;

  std::filesystem::path path_;
  std::vector<JournalEntry> entries_;
};

}  // namespace aiobench
