// Reads and writes of single pages, of which a few are hot. They are drawn while the clock runs,
// because nobody knows beforehand how many a run will need.
#pragma once

#include <pageio/pageio.hpp>

#include <bit>
#include <cstdint>

#include "aiobench/base/random.hpp"
#include "aiobench/workloads/common/zipf.hpp"

namespace aiobench {

struct Operation {
  pageio::BlockNumber block;
  bool writes;
};

// It never changes, so threads may share it. Each draws with a sequence of its own.
class MixedLoad {
 public:
  // `pages` is at least 1. The seed decides which of them are hot.
  MixedLoad(std::uint64_t pages, double skew, double write_ratio, std::uint64_t seed)
      : ranks_(pages, skew),
        pages_(pages),
        write_ratio_(write_ratio),
        mask_(std::bit_ceil(pages) - 1),
        shift_((std::popcount(mask_) / 2) + 1),
        key_(random_bits(~seed, 0)) {}

  [[nodiscard]] Operation next(RandomSequence& random) const {
    return {block_of(ranks_.draw(random)), random.share() < write_ratio_};
  }

  // Scatters the ranks over the file, each to a block of its own. Every step permutes the numbers
  // up to `mask_`, so repeating them from a rank must lead back into the file.
  [[nodiscard]] pageio::BlockNumber block_of(std::uint64_t rank) const {
    std::uint64_t block = rank;
    do {
      block = ((block + key_) * 0x9E3779B97F4A7C15) & mask_;
      block ^= block >> shift_;
      block = ((block + (key_ >> 32)) * 0xBF58476D1CE4E5B9) & mask_;
      block ^= block >> shift_;
    } while (block >= pages_);
    return block;
  }

 private:
  Zipf ranks_;
  std::uint64_t pages_;
  double write_ratio_;
  std::uint64_t mask_;
  int shift_;
  std::uint64_t key_;
};

}  // namespace aiobench
