// The two ways to fetch the rows that a query matches: a bitmap scan and an index scan.
#include <algorithm>

#include "aiobench/workloads/common/index_workload.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/common/synthetic_table.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

// Each page with a matching row, once, in the file's order.
class BitmapScan final : public PoolWorkload {
 public:
  BitmapScan()
      : PoolWorkload(
            {.name = "bitmap", .noun = "bitmap scans", .parameters = {"dataset", "selectivity"}}) {}

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    return for_each_client(config, [&](std::uint32_t client) {
      BlockList blocks = matching_blocks(config, source, client);
      std::ranges::sort(blocks);
      blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
      blocks.shrink_to_fit();
      return blocks;
    });
  }
};

class IndexScan final : public IndexWorkload {
 public:
  IndexScan()
      : IndexWorkload(
            {.name = "index", .noun = "index scans", .parameters = {"dataset", "selectivity"}}) {}
};

}  // namespace

void register_query(Workloads& all) {
  all.push_back(std::make_unique<BitmapScan>());
  all.push_back(std::make_unique<IndexScan>());
}

}  // namespace aiobench
