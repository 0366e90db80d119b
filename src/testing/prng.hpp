#pragma once

#include <cstdint>
#include <random>

namespace pageio::detail {

// Random choices that follow from the seed alone. The standard's distributions differ between
// libraries, so a seed would not replay on another machine.
class Prng {
 public:
  explicit Prng(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  bool coin() { return below(2) == 0; }
  bool chance(double probability) {
    return static_cast<double>(engine_() >> 11) * 0x1p-53 < probability;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace pageio::detail
