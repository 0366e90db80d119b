#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "aiobench/config/parameters.hpp"
#include "aiobench/workloads/common/synthetic_table.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

using enum Dataset::Shape;

BlockList blocks_of(const Config& config, std::uint64_t seed = 1, std::size_t client = 0) {
  return std::get<BlockList>(make_pattern(config, {1000, seed}).clients.at(client));
}

TEST(SyntheticTable, SelectsTheRowsThatAFullSortWould) {
  for (const Dataset dataset : {Dataset{uniform}, {linear}, {cyclic}, {linear, 25}, {cyclic, 1}}) {
    const SyntheticTable table{dataset, 5, 300, 8192};
    std::vector<std::uint64_t> all(table.rows());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::sort(all, {}, [&](std::uint64_t row) { return std::pair(table.key(row), row); });
    EXPECT_EQ(table.rows_in_key_order(0, all.size()), all);
    EXPECT_EQ(table.rows_in_key_order(1234, 77),
              std::vector(all.begin() + 1234, all.begin() + 1311));
  }
}

TEST(SyntheticTable, HasEighteenRowsInEach8KiB) {
  for (const std::uint64_t block_bytes : {1024U, 8192U, 65536U}) {
    const SyntheticTable table{{}, 1, (1 << 20) / block_bytes, block_bytes};
    EXPECT_EQ(table.rows(), 128 * 18);
    EXPECT_EQ(table.page_of(table.rows() - 1), table.pages - 1);
    EXPECT_EQ(table.page_of(144), 65536 / block_bytes);
    EXPECT_EQ(table.page_of(143), (65536 / block_bytes) - 1);
  }
}

TEST(SyntheticTable, NoiseHasTheStatedDeviation) {
  const SyntheticTable exact{{linear}, 1, 1000, 8192};
  const SyntheticTable noisy{{linear, 10}, 1, 1000, 8192};
  double squares = 0;
  for (std::uint64_t row = 0; row < exact.rows(); ++row)
    squares += std::pow(noisy.key(row) - exact.key(row), 2);
  EXPECT_NEAR(std::sqrt(squares / static_cast<double>(exact.rows())), 0.1, 0.003);
}

TEST(Registry, WorkloadsNameOnlyParametersThatExist) {
  const auto exists = [](std::string_view key) {
    return std::ranges::count(parameters(), key, &Parameter::key) == 1;
  };
  for (const auto& workload : workloads()) {
    const WorkloadTraits& traits = workload->traits;
    EXPECT_TRUE(std::ranges::all_of(traits.parameters, exists)) << traits.name;
    EXPECT_TRUE(traits.chart_axis.empty() || exists(traits.chart_axis)) << traits.name;
  }
}

TEST(Registry, ReportsPutWorkloadsThatOnlyReadFirst) {
  const std::array names{"seq", "index", "trace", "lookup", "load", "spill-hash", "seqwrite"};
  EXPECT_TRUE(std::ranges::is_sorted(
      names, {}, [](const char* name) { return report_rank(*workload_named(name)); }));
}

TEST(AccessPattern, ABitmapScanVisitsTheIndexScansPagesOnceInOrder) {
  const BlockList index = blocks_of({.workload = workload_named("index"), .selectivity = 0.05});
  const std::set pages(index.begin(), index.end());
  EXPECT_EQ(index.size(), 900);
  EXPECT_NEAR(static_cast<double>(pages.size()), 1000 * (1 - std::pow(0.95, 18)), 40);
  EXPECT_EQ(blocks_of({.workload = workload_named("bitmap"), .selectivity = 0.05}),
            BlockList(pages.begin(), pages.end()));
}

TEST(AccessPattern, DatasetsClusterAsTheirNamesSay) {
  const auto pages = [](Dataset dataset) {
    return blocks_of({.workload = workload_named("bitmap"), .dataset = dataset, .selectivity = 0.1})
        .size();
  };
  EXPECT_NEAR(static_cast<double>(pages({linear})), 100, 1);
  EXPECT_NEAR(static_cast<double>(pages({cyclic})), 200, 1);
  EXPECT_LT(pages({linear, 1}), pages({linear, 10}));
}

TEST(AccessPattern, DependsOnTheSeedAndTheClientAlone) {
  const Config config{.workload = workload_named("index"), .clients = 2};
  EXPECT_EQ(blocks_of(config),
            blocks_of({.method = pageio::Method::worker, .workload = workload_named("index")}));
  EXPECT_NE(blocks_of(config), blocks_of(config, 2));
  EXPECT_NE(blocks_of(config), blocks_of(config, 1, 1));
}

TEST(AccessPattern, ClientsShareASequentialScan) {
  pageio::BlockNumber next = 0;
  for (const Visits& visits : make_pattern({.clients = 7}, {1000, 1}).clients) {
    EXPECT_EQ(std::get<pageio::BlockRange>(visits).first(), next);
    next = std::get<pageio::BlockRange>(visits).end();
  }
  EXPECT_EQ(next, 1000);
}

}  // namespace
}  // namespace aiobench
