// Runs configurations in turns, and adds runs where those would decide something.
#pragma once

#include <functional>

#include "aiobench/measure/timing.hpp"
#include "aiobench/run/runner.hpp"

namespace aiobench {

struct RoundOptions {
  std::vector<std::string_view> keys;  // The parameters whose values are to be told apart.
  Deadline end;                        // It adds no run that it expects to end later.
  std::function<void(std::size_t round)> after_round = [](std::size_t /*round*/) {};
};

// `results` may have runs already. It stops early if the program is interrupted.
void run_rounds(const Experiment& experiment, const RoundOptions& options, Runner& runner,
                std::span<Result> results, const Logger& logger);

// Halves the size of the data until a round would fit `limit`, going by a round on a little data.
std::uint64_t size_to_fit(Experiment experiment, Seconds limit, Logger& logger);

}  // namespace aiobench
