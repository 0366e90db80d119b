// The base of the workloads that find their rows through an index.
#pragma once

#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/common/synthetic_table.hpp"

namespace aiobench {

// Each client visits the page of each row that its query matches, in key order.
class IndexWorkload : public PoolWorkload {
 public:
  using PoolWorkload::PoolWorkload;

  [[nodiscard]] bool follows_index() const final { return true; }

  void constrain(Config& config) const final {
    if (config.like_pg18) config.io_concurrency = 0;
  }

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const final {
    return for_each_client(
        config, [&](std::uint32_t client) { return matching_blocks(config, source, client); });
  }
};

}  // namespace aiobench
