// Timings that take turns, so that the machine's noise falls on all alike.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "aiobench/measure/timing.hpp"

namespace peers {

// For each operation of all threads together, so the wall time is the inverse of the total rate.
struct Cost {
  static Cost of(aiobench::Seconds wall, aiobench::Seconds cpu, double operations = 1) {
    return {1e9 * wall.count() / operations, 1e9 * cpu.count() / operations};
  }

  double wall_ns = 0;
  double cpu_ns = 0;  // Of the process, and of the pool's workers.
};

// Of `work`, on any threads of this process.
Cost cost_of(const std::function<void()>& work, double operations = 1);

// Runs `timing` twice, and returns the second. On a virtual machine, the page cache is slow to fill
// memory that has not been used of late, so a cold buffered scan would pay for what ran before it.
template <class Timing>
Cost second_of_two(const Timing& timing) {
  timing();
  return timing();
}

// Takes one timing. No two get the same seed.
using Trial = std::function<Cost(std::uint64_t seed)>;

// One contender's costs. As a Cost, it is the median wall time and the median CPU time.
struct Costs : Cost {
  static Costs of(std::vector<Cost> rounds);

  std::vector<Cost> rounds{};
};

// Runs each of `count` contenders once in each round. It throws if the program is interrupted.
void take_turns(std::size_t count, unsigned rounds, const std::string& title,
                const std::function<void(std::size_t index, unsigned round)>& run);

// The trials take turns, round by round.
std::vector<Costs> costs_of(std::span<const Trial> trials, unsigned rounds,
                            const std::string& title);

}  // namespace peers
