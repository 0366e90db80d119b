// Zipf's distribution: the item of rank r, counted from 0, is drawn in proportion to
// 1 / (r + 1)^skew. A skew of 0 is uniform.
//
// A table with an entry for each rank would grow with the file, and inverting the distribution
// takes a logarithm and a power, which cost more than the hit that is being timed. So ranks are
// grouped in bands that widen geometrically. Walker's alias method picks a band as if all its ranks
// were as likely as its first, and a rank in it is then kept with the probability that corrects for
// this. The result is exact, and few draws need a power.
#pragma once

#include <boost/random/discrete_distribution.hpp>

#include <cstdint>
#include <vector>

#include "aiobench/base/random.hpp"

namespace aiobench {

// It never changes, so threads may share it. Its size grows with the logarithm of `count`.
class Zipf {
 public:
  // `count` is at least 1, and `skew` is not negative.
  Zipf(std::uint64_t count, double skew);

  [[nodiscard]] std::uint64_t draw(RandomSequence& random) const {
    for (;;) {
      const Band& band = bands_[choose_band_(random)];
      const std::uint64_t rank = band.first + random.below(band.width);
      const double chance = random.share();
      if (chance < band.least_kept || chance < share_kept(band, rank)) return rank;
    }
  }

 private:
  struct Band {
    std::uint64_t first = 0;
    std::uint64_t width = 0;
    double least_kept = 1;  // The `share_kept` of its last rank.
  };

  [[nodiscard]] double share_kept(const Band& band, std::uint64_t rank) const;

  double skew_;
  std::vector<Band> bands_;
  boost::random::discrete_distribution<std::uint32_t> choose_band_;
};

}  // namespace aiobench
