// Guesses how long runs will take, from a moment's measuring of the device.
#pragma once

#include <span>

#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/cost_model.hpp"
#include "aiobench/measure/timing.hpp"

namespace aiobench {

class Estimator {
 public:
  // Measures on a small scratch file in the experiment's folder.
  explicit Estimator(const Experiment& experiment);

  // For one run of each, set-up included. It can be out by a factor of two or three.
  [[nodiscard]] Seconds time_for(std::span<const Config> configs, std::uint64_t size_bytes) const;

  // Halves `size_bytes` until that fits in `limit`, or the data would be too small to mean much.
  [[nodiscard]] std::uint64_t size_to_fit(std::span<const Config> configs, std::uint64_t size_bytes,
                                          Seconds limit) const;

 private:
  CostModel costs_;
};

}  // namespace aiobench
