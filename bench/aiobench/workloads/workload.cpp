#include "aiobench/workloads/workload.hpp"

#include <algorithm>

namespace aiobench {

bool Workload::uses(std::string_view parameter) const {
  return std::ranges::count(traits.parameters, parameter) > 0;
}

AccessPattern make_pattern(const Config& config, const PatternSource& source) {
  AccessPattern pattern{.clients = config.workload->visits(config, source),
                        .file_pages = source.pages,
                        .seed = source.seed};
  pattern.distinct_pages = count_distinct_pages(pattern.clients, source.pages);
  return pattern;
}

}  // namespace aiobench
