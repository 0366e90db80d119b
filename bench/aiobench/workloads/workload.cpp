#include "aiobench/workloads/workload.hpp"

#include <algorithm>

namespace aiobench {

bool Workload::uses(std::string_view parameter) const {
  return std::ranges::count(traits.parameters, parameter) > 0;
}

double Workload::estimate_seconds(const Config& config, double size_bytes,
                                  const CostModel& costs) const {
  if (writes(config)) return costs.write_and_read_seconds(size_bytes);
  const double pages = size_bytes / static_cast<double>(config.block_bytes);
  return costs.scan_seconds(config, size_bytes, {pages, pages, queue_depth(config)});
}

AccessPattern make_pattern(const Config& config, const PatternSource& source) {
  AccessPattern pattern{.clients = config.workload->visits(config, source),
                        .file_pages = source.pages,
                        .seed = source.seed};
  pattern.distinct_pages = count_distinct_pages(pattern.clients, source.pages);
  return pattern;
}

}  // namespace aiobench
