#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace aiobench {

// The nth number of the SplitMix64 sequence from `seed`. Any can be had without those before it,
// so a table's keys need no memory.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t n) {
  std::uint64_t bits = seed + ((n + 1) * 0x9E3779B97F4A7C15);
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// In [0, 1).
constexpr double random_share(std::uint64_t seed, std::uint64_t n) {
  return static_cast<double>(random_bits(seed, n) >> 11) * 0x1p-53;
}

// The numbers from one seed, in turn.
class RandomSequence {
 public:
  explicit RandomSequence(std::uint64_t seed) : seed_(seed) {}

  // These make it a generator for Boost.Random.
  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() { return bits(); }

  std::uint64_t bits() { return random_bits(seed_, taken_++); }
  double share() { return random_share(seed_, taken_++); }

  // In [0, bound), for a bound of up to 2^53. It multiplies, because dividing is slow.
  std::uint64_t below(std::uint64_t bound) {
    return static_cast<std::uint64_t>(share() * static_cast<double>(bound));
  }

 private:
  std::uint64_t seed_;
  std::uint64_t taken_ = 0;
};

// Unlike std::shuffle, it gives the same order with every standard library.
template <class T>
void shuffle(std::vector<T>& items, std::uint64_t seed) {
  for (std::size_t n = items.size(); n > 1; --n)
    std::swap(items[n - 1], items[random_bits(seed, n) % n]);
}

}  // namespace aiobench
