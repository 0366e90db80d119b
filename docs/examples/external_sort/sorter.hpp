// Sorts more lines than fit in memory: sorted runs go to tapes, which are then merged.
#pragma once

#include <pageio/tape.hpp>

#include <cstddef>
#include <deque>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace external_sort {

inline constexpr std::size_t min_memory_bytes = std::size_t{256} << 10;

// Lines are compared byte by byte. Failures are exceptions.
class Sorter {
 public:
  using Output = std::function<void(std::string_view line)>;

  // A quarter of the memory goes to the tapes, and the rest to the lines. Two lines are held at
  // once, however long they are.
  Sorter(const std::filesystem::path& directory, std::size_t memory_bytes);

  void add(std::string_view line);
  void finish(const Output& output);

 private:
  struct Run {
    pageio::Tape tape;
    std::size_t longest_line = 0;
  };

  void drain(const Output& output);
  Run write_run(const std::function<void(const Output&)>& produce) const;
  std::vector<Run> take_runs_to_merge();
  static void merge(std::vector<Run>& runs, const Output& output);

  const std::size_t line_memory_bytes_;
  const std::size_t max_merge_width_;
  pageio::TapeSet tapes_;
  std::string text_;                     // The lines of the next run, one after another.
  std::vector<std::string_view> lines_;  // Into `text_`.
  std::deque<Run> runs_;
};

}  // namespace external_sort
