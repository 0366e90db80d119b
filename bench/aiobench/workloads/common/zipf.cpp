#include "aiobench/workloads/common/zipf.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace aiobench {
namespace {

// A band has one rank for each this many before it, so its ranks are almost equally likely.
constexpr std::uint64_t band_divisor = 32;

}  // namespace

Zipf::Zipf(std::uint64_t count, double skew) : skew_(skew) {
  std::vector<double> weights;
  for (std::uint64_t first = 0; first < count; first += bands_.back().width) {
    Band band{first, std::clamp<std::uint64_t>(first / band_divisor, 1, count - first)};
    band.least_kept = share_kept(band, first + band.width - 1);
    bands_.push_back(band);
    weights.push_back(static_cast<double>(band.width) *
                      std::pow(static_cast<double>(first + 1), -skew));
  }
  make_aliases(std::move(weights));
}

double Zipf::share_kept(const Band& band, std::uint64_t rank) const {
  return std::pow(static_cast<double>(band.first + 1) / static_cast<double>(rank + 1), skew_);
}

// Each band that is lighter than the mean fills the rest of its entry from one that is heavier.
void Zipf::make_aliases(std::vector<double> weights) {
  const double mean =
      std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(weights.size());
  std::vector<std::uint32_t> light;
  std::vector<std::uint32_t> heavy;
  for (std::uint32_t index = 0; index < weights.size(); ++index)
    (weights[index] < mean ? light : heavy).push_back(index);
  while (!light.empty() && !heavy.empty()) {
    const std::uint32_t taker = light.back();
    const std::uint32_t giver = heavy.back();
    light.pop_back();
    bands_[taker].own_share = weights[taker] / mean;
    bands_[taker].alias = giver;
    weights[giver] -= mean - weights[taker];
    if (weights[giver] < mean) {
      heavy.pop_back();
      light.push_back(giver);
    }
  }
}

}  // namespace aiobench
