// Hits, beside reads of the same words from an array of pages.
#include <algorithm>
#include <array>
#include <bit>

#include "aiobench/base/errors.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "peers/threads/fixtures.hpp"
#include "peers/threads/page_access.hpp"
#include "peers/threads/rows.hpp"

namespace peers {
namespace {

constexpr unsigned hits_in_batch = 4096;
constexpr std::size_t line_bytes = 64;

constexpr double min_root_speedup = 1.8;
constexpr double max_independent_slowdown = 3;
constexpr double max_chained_slowdown = 1.3;

// The CPU overlaps independent visits. A chained one needs the word that the last one read, as in
// the descent of a tree.
enum class Visits : std::uint8_t { independent, chained };

struct FromArray {
  template <class Look>
  std::uint64_t operator()(pageio::BlockNumber block, Look look) const {
    return look(pages[block]);
  }

  MappedPages::View pages;
};

// Reads a word from a random cache line of one of the first `pages` pages, a power of two.
template <Visits visits, class Access>
Trial hit_trial(const Bench& bench, unsigned threads, std::uint64_t pages, Access access) {
  return bench.trial(threads, hits_in_batch, nullptr, [=](Lane& lane) {
    const std::uint64_t bits = lane.random.bits();
    const auto look = [at = (bits >> 48) * line_bytes % small_page_bytes](
                          std::span<const std::byte> page) { return aiobench::word_at(page, at); };
    if constexpr (visits == Visits::chained) {
      lane.word = access((bits ^ lane.word) & (pages - 1), look);
    } else {
      lane.word += access(bits & (pages - 1), look);
    }
  });
}

// Only optimistic reads have targets. The other rows show what a latch costs, and what the machine
// allows.
struct HitRows {
  void add_root() {
    const char* heading = "Two threads read one page: their total rate, against one thread's";
    const auto on = [&](unsigned threads, auto access) {
      return hit_trial<Visits::independent>(bench, threads, 1, access);
    };
    const std::vector<Costs> costs = bench.costs(
        heading, std::array{on(2, Optimistic{file}), on(1, Optimistic{file}), on(2, Latched{file}),
                            on(1, Latched{file}), on(2, array), on(1, array)});
    rows.push_back({heading, "optimistic", costs[0], costs[1], Ratio::rate, min_root_speedup});
    rows.push_back({heading, "latched", costs[2], costs[3], Ratio::rate});
    rows.push_back({heading, "with no pool", costs[4], costs[5], Ratio::rate});
  }

  template <Visits visits>
  void add_against_array(const char* heading, double target) {
    const auto by = [&](auto access) {
      return hit_trial<visits>(bench, 1, file.block_count(), access);
    };
    const std::vector<Costs> costs =
        bench.costs(heading, std::array{by(array), by(Optimistic{file}), by(Latched{file})});
    rows.push_back({heading, "optimistic", costs[1], costs[0], Ratio::time, target});
    rows.push_back({heading, "latched", costs[2], costs[0], Ratio::time});
  }

  const Bench& bench;
  const pageio::File& file;
  FromArray array;
  std::vector<TargetRow> rows{};
};

}  // namespace

std::vector<TargetRow> time_hits(const Bench& bench) {
  const RandomFile data(bench, std::bit_floor(bench.settings.file_bytes / 4 / small_page_bytes));
  const PooledFile pooled(data, 2 * data.pages);
  const MappedPages copy(data.pages);
  for (pageio::BlockNumber block = 0; block < data.pages; ++block) {
    const pageio::ReadGuard page = pooled.file.read(block).value();
    std::ranges::copy(page.bytes(), copy.view()[block].begin());
  }

  const std::uint64_t reads_before = pooled.file.stats().io.reads;
  HitRows table{bench, pooled.file, {copy.view()}};
  table.add_root();
  table.add_against_array<Visits::independent>(
      "A hit, independent visits: its time, against a plain read", max_independent_slowdown);
  table.add_against_array<Visits::chained>("A hit, chained visits: its time, against a plain read",
                                           max_chained_slowdown);
  if (pooled.file.stats().io.reads != reads_before) aiobench::fail("some of the hits were misses");
  return table.rows;
}

}  // namespace peers
