#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "aiobench/config/parameters.hpp"
#include "aiobench/results/metrics.hpp"
#include "aiobench/workloads/common/mixed_load.hpp"
#include "aiobench/workloads/common/synthetic_table.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

using namespace std::chrono_literals;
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

// A count of rare events varies by about its square root.
void expect_count(double seen, double expected) {
  EXPECT_NEAR(seen, expected, 1 + (4.5 * std::sqrt(expected)));
}

TEST(Zipf, DrawsEachRankAsOftenAsItsWeightSays) {
  constexpr int draws = 300'000;
  for (const auto& [count, skew] : {std::pair(1U, 1.0),
                                    {7, 0},
                                    {500, 0},
                                    {500, 0.5},
                                    {500, 0.99},
                                    {500, 1},
                                    {500, 2},
                                    {500, 10}}) {
    const Zipf zipf(count, skew);
    RandomSequence random(1);
    std::vector<double> seen(count);
    for (int i = 0; i < draws; ++i) ++seen.at(zipf.draw(random));
    double sum = 0;
    for (unsigned rank = 1; rank <= count; ++rank) sum += std::pow(rank, -skew);
    for (unsigned rank = 1; rank <= count; ++rank) {
      SCOPED_TRACE(testing::Message() << "rank " << rank << " of " << count << ", skew " << skew);
      expect_count(seen[rank - 1], draws * std::pow(rank, -skew) / sum);
    }
  }
}

// With a skew of 1/2, the first n ranks weigh about 2 * sqrt(n). The count is too large for a
// table.
TEST(Zipf, FollowsItsDistributionOverATrillionRanks) {
  constexpr int draws = 1'000'000;
  constexpr double count = 1e12;
  const Zipf zipf(static_cast<std::uint64_t>(count), 0.5);
  RandomSequence random(2);
  std::array<double, 10> seen{};
  for (int i = 0; i < draws; ++i) {
    const double share = std::sqrt(static_cast<double>(zipf.draw(random)) / count);
    ++seen.at(static_cast<std::size_t>(10 * share));
  }
  for (const double tenth : seen) expect_count(tenth, draws / 10.0);
}

TEST(MixedLoad, GivesEachRankABlockOfItsOwn) {
  for (const std::uint64_t pages : {1U, 2U, 3U, 64U, 65U, 1000U}) {
    const MixedLoad load(pages, 1, 0, /*seed=*/pages);
    std::set<pageio::BlockNumber> blocks;
    for (std::uint64_t rank = 0; rank < pages; ++rank) blocks.insert(load.block_of(rank));
    EXPECT_EQ(blocks.size(), pages);
    EXPECT_EQ(*blocks.rbegin(), pages - 1);
  }
}

TEST(MixedLoad, TheSeedScattersTheHotPagesOverTheFile) {
  constexpr std::uint64_t pages = 100'000'000'000;
  const MixedLoad load(pages, 1, 0, /*seed=*/1);
  std::array<double, 10> seen{};
  for (std::uint64_t rank = 0; rank < 1000; ++rank) ++seen.at(load.block_of(rank) / (pages / 10));
  for (const double tenth : seen) expect_count(tenth, 100);
  EXPECT_EQ(load.block_of(0), MixedLoad(pages, 2, 1, /*seed=*/1).block_of(0));
  EXPECT_NE(load.block_of(0), MixedLoad(pages, 1, 0, /*seed=*/2).block_of(0));
}

TEST(MixedLoad, WritesAsOftenAsItIsTold) {
  const auto writes_at = [](double ratio) {
    const MixedLoad load(100, 1, ratio, /*seed=*/1);
    RandomSequence random(3);
    int writes = 0;
    for (int i = 0; i < 10'000; ++i) writes += load.next(random).writes ? 1 : 0;
    return writes;
  };
  EXPECT_EQ(writes_at(0), 0);
  expect_count(writes_at(0.25), 2500);
  EXPECT_EQ(writes_at(1), 10'000);
}

TEST(Timeline, CountsAnOperationInTheIntervalInWhichItEnds) {
  pageio::CacheStats counters{.hits = 100, .misses = 100};  // These are from before the run.
  Timeline timeline(3500ms, 1s, [&] { return counters; });
  const Timeline::Time start(1h);
  Timeline::Recorder first(timeline, start);
  Timeline::Recorder second(timeline, start + 100ms);
  counters = {.hits = 101, .misses = 103};
  EXPECT_TRUE(first.record(start, start + 10ms, /*wrote=*/true));
  EXPECT_TRUE(first.record(start + 10ms, start + 2s, /*wrote=*/false));
  counters.hits += 5;
  EXPECT_TRUE(second.record(start + 100ms, start + 900ms, /*wrote=*/true));
  EXPECT_FALSE(second.record(start + 900ms, start + 3500ms, /*wrote=*/false));
  ++counters.misses;
  EXPECT_FALSE(first.record(start + 2s, start + 5s, /*wrote=*/true));

  const Metrics run =
      metrics_of({.wall = 5s, .intervals = timeline.finish()}, pageio::Method::sync);
  using Line = std::tuple<double, double, std::uint64_t, std::uint64_t, double,
                          std::optional<double>, std::optional<double>>;
  const auto line_of = [](const IntervalMetrics& interval) {
    const OperationMetrics& figures = interval.figures;
    return Line(interval.start_seconds, interval.seconds, figures.operations,
                figures.write_operations, figures.operations_per_second, figures.hit_ratio,
                figures.operation_max_us);
  };
  ASSERT_EQ(run.intervals.size(), 4);
  EXPECT_EQ(line_of(run.intervals[0]), Line(0, 1, 2, 2, 2, 0.25, 800e3));
  EXPECT_EQ(line_of(run.intervals[1]), Line(1, 1, 0, 0, 0, std::nullopt, std::nullopt));
  EXPECT_EQ(line_of(run.intervals[2]), Line(2, 1, 1, 0, 1, 1, 1990e3));
  EXPECT_EQ(line_of(run.intervals[3]), Line(3, 2, 2, 1, 1, 0, 3000e3));
  EXPECT_EQ(line_of({0, 5, run.total.value_or(OperationMetrics())}),
            Line(0, 5, 5, 3, 1, 0.6, 3000e3));
}

TEST(Timeline, QuantilesAreOfAllThreadsAndIntervals) {
  Timeline timeline(1s, 100ms, [] { return pageio::CacheStats(); });
  const Timeline::Time start(1h);
  for (int thread = 0; thread < 4; ++thread) {
    Timeline::Recorder recorder(timeline, start);
    for (int step = 1; step <= 1000; ++step) {  // Together they take from 1 to 4000 us.
      const Timeline::Time ended = start + (step * 1ms);
      recorder.record(ended - (((thread * 1000) + step) * 1us), ended, /*wrote=*/false);
    }
  }
  const OperationMetrics total =
      metrics_of({.wall = 1s, .intervals = timeline.finish()}, pageio::Method::sync)
          .total.value_or(OperationMetrics());
  EXPECT_EQ(total.operations, 4000);
  EXPECT_NEAR(total.operation_p50_us.value_or(0), 2000, 140);
  EXPECT_NEAR(total.operation_p99_us.value_or(0), 3960, 280);
  EXPECT_LE(total.operation_p999_us, total.operation_max_us);
  EXPECT_EQ(total.operation_max_us, 4000);
}

}  // namespace
}  // namespace aiobench
