// What results say: a ranked table for each setting that was swept, and what to use.
#pragma once

#include <string>
#include <vector>

#include "aiobench/formats/columns.hpp"
#include "aiobench/results/result_set.hpp"

namespace aiobench {

// The values of one setting on one workload, in their own order.
struct Finding {
  std::string_view key;
  std::string title;
  std::vector<Cells> rows;  // The headings first.
};

std::vector<Finding> findings_of(const ResultSet& results);

// Sentences that say what to use. A study's begin with the answer to its question.
std::vector<std::string> answer_of(const ResultSet& results);

// The settings that a user chooses, of which these configurations have several values. The others
// describe the workload.
std::vector<std::string_view> swept_choices(std::span<const Config> configs);

// What follows a run's table, which has compared the methods already. It ends with the answer.
std::string summary_text(const ResultSet& results);
// It begins with the answer.
std::string study_text(const ResultSet& results);

}  // namespace aiobench
