// What is timed, and the targets for it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "peers/sqlite/contenders.hpp"
#include "peers/sqlite/databases.hpp"
#include "peers/trials.hpp"

namespace peers::sqlite {

// One contender's turn at a workload. All get the same seed in a round, and so the same queries.
struct Turn {
  const Contender& contender;
  const Database& database;
  std::uint64_t seed;
};

struct Outcome {
  Cost cost{};  // Of all operations together, but not of opening or closing the database.
  std::uint64_t operations = 1;
  std::uint64_t digest = 0;                   // Of the results. All must agree on it.
  std::optional<std::uint64_t> bytes_read{};  // From the device. Only cold runs say.
};

struct Workload {
  std::string_view name;
  std::string_view meaning;
  Outcome (*run)(const Turn&);
  double target = 0.95;  // Times the rate of the better stock contender.
  bool writes = false;   // It must be given a copy of the database.
  bool is_slow = false;  // It runs for one round only, unless it is asked for by name.
};

std::span<const Workload> workloads();

}  // namespace peers::sqlite
