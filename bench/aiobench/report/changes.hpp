// What changed between two files of results.
#pragma once

#include <string>
#include <vector>

#include "aiobench/results/result_set.hpp"

namespace aiobench {

// It refers to the two sets.
class Changes {
 public:
  // Configurations match if they are the same. Where a setting has exactly one value that only the
  // first file has, and one that only the second has, those two match too, provided that
  // they did the same work.
  Changes(const ResultSet& before, const ResultSet& after);

  [[nodiscard]] bool has_matches() const { return !matches_.empty(); }

  // A table with a row for each match, or why there is none.
  [[nodiscard]] std::string text() const;
  // Whether a row is really slower, or more configurations failed.
  [[nodiscard]] bool has_regression() const;

 private:
  struct Match {
    const Point* before;
    const Point* after;
  };

  [[nodiscard]] Comparison compare_row(const Match& match) const;
  [[nodiscard]] std::string obstacle() const;
  [[nodiscard]] std::string notes_on(const ResultSet& set) const;

  const ResultSet& before_;
  const ResultSet& after_;
  std::vector<Match> matches_;
  std::string refusal_;  // Why two that have the same settings are no match.
};

}  // namespace aiobench
