// Zipf's distribution: the item of rank r, counted from 0, is drawn in proportion to
// 1 / (r + 1)^skew. A skew of 0 is uniform.
//
// A table with an entry for each rank would grow with the file, and inverting the distribution
// takes a logarithm and a power, which cost more than the hit that is being timed. So ranks are
// grouped in bands that widen geometrically. Walker's alias method picks a band as if all its ranks
// were as likely as its first, and a rank in it is then kept with the probability that corrects for
// this. The result is exact, and few draws need a power.
#pragma once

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
      const double place = random.share() * static_cast<double>(bands_.size());
      const auto index = static_cast<std::uint32_t>(place);
      const Band& band =
          bands_[place - index < bands_[index].own_share ? index : bands_[index].alias];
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
    double own_share = 1;   // Of the draws that land on this entry. The others go to `alias`.
    std::uint32_t alias = 0;
  };

  [[nodiscard]] double share_kept(const Band& band, std::uint64_t rank) const;
  void make_aliases(std::vector<double> weights);

  double skew_;
  std::vector<Band> bands_;
};

}  // namespace aiobench
