// The figures of the comparison, as text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "peers/sqlite/workloads.hpp"

namespace peers::sqlite {

struct Figure {
  const Contender* contender;
  Costs costs;
  std::optional<std::uint64_t> bytes_read;  // In the last round.
};

// Of one workload on one database.
struct Figures {
  const Workload* workload;
  std::string database;
  std::optional<double> target;
  unsigned rounds;
  std::uint64_t operations;
  std::vector<Figure> each;
};

std::string format_medians(const Figures& figures);

// Nothing, unless there are both stock contenders and judged ones.
std::string format_verdicts(std::span<const Figures> all);

}  // namespace peers::sqlite
