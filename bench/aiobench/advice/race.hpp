// Decides whether any other setting really beats the present one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "aiobench/config/config.hpp"
#include "aiobench/measure/timing.hpp"
#include "aiobench/results/comparison.hpp"

namespace aiobench {

// The time of each scan, always in the same order. Nothing if the setting cannot run here, or time
// is up.
using TimeScans = std::function<std::optional<std::vector<double>>(const Config&)>;

struct Candidate {
  // `wins`: faster by the mean of the scans, and no scan seems slower beyond the margin. `loses`:
  // it cannot be that.
  enum class Standing : std::uint8_t { undecided, wins, loses };

  [[nodiscard]] std::size_t rounds() const { return times.empty() ? 0 : times[0].size(); }

  std::string name;
  Config config;
  std::vector<std::vector<double>> times{};  // By scan, and then by round.
  Comparison against_first{};
  Standing standing = Standing::undecided;
  bool is_running = true;
};

struct Race {
  // Whether more runs might have changed the choice of the first.
  [[nodiscard]] bool is_inconclusive() const;

  std::string title;
  std::vector<Candidate>
      candidates;  // The present setting first. Those that could not run are left out.
  std::size_t chosen = 0;
};

// They take turns until all is decided, or a round would pass `end`. Of winners that are not shown
// to differ, the earliest is chosen.
Race run_race(std::string title, std::vector<Candidate> candidates, const TimeScans& time_scans,
              Deadline end);

}  // namespace aiobench
