// The times of several runs, as they are shown. comparison.hpp decides what differs.
#pragma once

#include <vector>

namespace aiobench {

// A median, and the range around it.
struct Spread {
  double median = 0;
  double least = 0;
  double most = 0;
};

// For an even number, the median is the greater of the middle two.
Spread spread_of(std::vector<double> values);

// Turns times into rates, and rates into times.
Spread rate_of(double amount, const Spread& seconds);

}  // namespace aiobench
