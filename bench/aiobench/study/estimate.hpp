// Guesses how long runs will take, from a moment's measuring of the device.
#pragma once

#include <span>

#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/measurement.hpp"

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

  // What one run sends to the device, beside the filling of its file.
  static double bytes_written(const Config& config, std::uint64_t size_bytes);

 private:
  [[nodiscard]] double request_seconds(const Config& config) const;
  [[nodiscard]] double scan_seconds(const Config& config, double bytes) const;
  [[nodiscard]] double run_seconds(const Config& config, std::uint64_t size_bytes) const;

  // In seconds.
  double each_byte_read_ = 0;
  double each_byte_written_ = 0;
  double lone_request_ = 0;
  double queued_request_ = 0;
};

}  // namespace aiobench
