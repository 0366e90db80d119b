// The two ways to fetch the rows that a query matches: a bitmap scan and an index scan.
#include <algorithm>
#include <cmath>

#include "aiobench/workloads/common/index_workload.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/common/synthetic_table.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

double expected_rows(const Config& config, double size_bytes) {
  return config.selectivity * size_bytes * rows_per_unit / unit_bytes;
}

// The number of different pages that hold those rows.
double expected_pages(const Config& config, double size_bytes) {
  const double pages = size_bytes / static_cast<double>(config.block_bytes);
  const bool clustered =
      config.dataset.shape != Dataset::Shape::uniform && config.dataset.noise_percent == 0;
  return pages *
         (clustered ? config.selectivity : -std::expm1(-expected_rows(config, size_bytes) / pages));
}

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

  [[nodiscard]] double estimate_seconds(const Config& config, double size_bytes,
                                        const CostModel& costs) const override {
    const double pages = expected_pages(config, size_bytes);
    return costs.scan_seconds(config, size_bytes,
                              {pages, pages, queue_depth(config), /*is_sequential=*/true});
  }
};

class IndexScan final : public IndexWorkload {
 public:
  IndexScan()
      : IndexWorkload(
            {.name = "index", .noun = "index scans", .parameters = {"dataset", "selectivity"}}) {}

  [[nodiscard]] double estimate_seconds(const Config& config, double size_bytes,
                                        const CostModel& costs) const override {
    return costs.scan_seconds(config, size_bytes,
                              {expected_rows(config, size_bytes),
                               expected_pages(config, size_bytes), queue_depth(config)});
  }
};

}  // namespace

void register_query(Workloads& all) {
  all.push_back(std::make_unique<BitmapScan>());
  all.push_back(std::make_unique<IndexScan>());
}

}  // namespace aiobench
