#include "aiobench/results/spread.hpp"

#include <algorithm>
#include <cmath>

namespace aiobench {
namespace {

constexpr double min_real_difference = 1.03;

}  // namespace

bool Spread::ties_with(const Spread& other) const {
  return (least <= other.most && other.least <= most) ||
         std::max(median, other.median) <= min_real_difference * std::min(median, other.median);
}

Spread rate_of(double amount, const Spread& seconds) {
  return {amount / seconds.median, amount / seconds.most, amount / seconds.least};
}

Spread mean_of(std::span<const Spread> spreads) {
  Spread mean{1, 1, 1};
  for (const Spread& spread : spreads) {
    for (const auto part : {&Spread::median, &Spread::least, &Spread::most}) {
      mean.*part *= std::pow(spread.*part, 1 / static_cast<double>(spreads.size()));
    }
  }
  return mean;
}

}  // namespace aiobench
