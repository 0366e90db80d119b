#include "aiobench/results/spread.hpp"

#include <algorithm>

namespace aiobench {

Spread spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {values[values.size() / 2], values.front(), values.back()};
}

Spread rate_of(double amount, const Spread& seconds) {
  return {amount / seconds.median, amount / seconds.most, amount / seconds.least};
}

}  // namespace aiobench
