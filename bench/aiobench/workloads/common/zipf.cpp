#include "aiobench/workloads/common/zipf.hpp"

#include <algorithm>
#include <cmath>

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
  choose_band_ = decltype(choose_band_)(weights);
}

double Zipf::share_kept(const Band& band, std::uint64_t rank) const {
  return std::pow(static_cast<double>(band.first + 1) / static_cast<double>(rank + 1), skew_);
}

}  // namespace aiobench
