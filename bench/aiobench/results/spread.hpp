// The times of several runs, and the rule by which they are compared.
#pragma once

#include <span>

namespace aiobench {

// A median, and the range around it.
struct Spread {
  // Whether the two cannot be told apart: their ranges overlap, or they lie within 3%.
  [[nodiscard]] bool ties_with(const Spread& other) const;

  double median = 0;
  double least = 0;
  double most = 0;
};

// Turns times into rates, and rates into times.
Spread rate_of(double amount, const Spread& seconds);

// Their geometric means.
Spread mean_of(std::span<const Spread> spreads);

}  // namespace aiobench
