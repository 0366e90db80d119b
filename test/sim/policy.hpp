// Decides where a thread loses its turn. Each seed mixes three ways in its own proportions.
//
// - Switching to a random thread, every few steps or every few thousand.
// - Running the thread with the highest priority, and now and then giving it the lowest. This is
//   PCT (Burckhardt and others, "A Randomized Scheduler with Probabilistic Guarantees of Finding
//   Bugs", 2010), with change points at a fixed rate because a run's length is not known.
// - Pausing a thread for up to a millisecond at a few places in the code, as the kernel might. This
//   finds races in which a whole read or write must pass between two instructions.
//
// A place is known by the kinds of the thread's last four steps, and not by its address, so that a
// seed means the same after an unrelated change to the program.
#pragma once

#include <cstdint>

#include "testing/prng.hpp"

namespace pageio::sim {

// The finaliser of SplitMix64: each bit of the result depends on every bit of `value`.
constexpr std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

class Policy {
 public:
  explicit Policy(detail::Prng& prng)
      : prng_(prng),
        by_priority_(prng.coin()),
        steps_per_switch_(std::uint64_t{8} << prng.below(10)),
        places_per_pause_(std::uint64_t{8} << prng.below(5)),
        visits_per_pause_(std::uint64_t{1} << prng.below(5)),
        salt_(prng.below(~std::uint64_t{0})) {}

  [[nodiscard]] bool by_priority() const { return by_priority_; }

  bool switches() {
    if (steps_to_switch_-- > 0) return false;
    steps_to_switch_ = prng_.below(2 * steps_per_switch_);
    return true;
  }

  bool pauses_at(std::uint32_t place) {
    return mix(salt_ + place) % places_per_pause_ == 0 && prng_.below(visits_per_pause_) == 0;
  }

  // By place too, or nearly all deaths would come in the loop where a worker spins.
  bool kills_at(std::uint32_t place) {
    return mix(~salt_ + place) % 16 == 0 && prng_.below(8) == 0;
  }

 private:
  detail::Prng& prng_;
  const bool by_priority_;
  const std::uint64_t steps_per_switch_;
  const std::uint64_t places_per_pause_;
  const std::uint64_t visits_per_pause_;
  const std::uint64_t salt_;
  std::uint64_t steps_to_switch_ = 0;
};

}  // namespace pageio::sim
