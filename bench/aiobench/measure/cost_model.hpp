// What I/O costs on one device, roughly. Workloads estimate the length of their runs from it.
#pragma once

#include <cstdint>

#include "aiobench/config/config.hpp"

namespace aiobench {

// What the time of a scan depends on.
struct ScanShape {
  double visits;
  double distinct_pages;
  std::uint32_t depth;  // The most reads in flight.
  bool is_sequential =
      false;  // Its reads merge, so it cannot take much longer than the whole file.
};

struct CostModel {
  // The share of one request of one block, with `depth` of them in flight.
  [[nodiscard]] double request_seconds(const Config& config, std::uint32_t depth) const;

  // For a scan of a file of `file_bytes`, set-up included.
  [[nodiscard]] double scan_seconds(const Config& config, double file_bytes,
                                    const ScanShape& scan) const;

  // For writing `bytes` and reading them back.
  [[nodiscard]] double write_and_read_seconds(double bytes) const;

  double seconds_per_byte_read = 0;
  double seconds_per_byte_written = 0;
  double lone_request_seconds = 0;
  double queued_request_seconds = 0;
};

}  // namespace aiobench
