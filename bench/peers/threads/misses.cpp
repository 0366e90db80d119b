// Misses under each method, beside pread on as many threads.
#include <fcntl.h>

#include <algorithm>

#include "aiobench/base/units.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "peers/threads/fixtures.hpp"
#include "peers/threads/page_access.hpp"
#include "peers/threads/rows.hpp"

namespace peers {
namespace {

// So fewer than 1% of a large file's visits hit.
constexpr std::uint64_t file_pages_per_frame = 128;

struct MissKind {
  const char* name;
  bool direct;
  std::vector<unsigned> thread_counts;
  unsigned batch;  // Long enough to hide the clock, and far shorter than a timing.
  double rate_target;
  std::optional<double> cpu_target{};
};

std::uint64_t frames_for(const RandomFile& data) {
  return std::max(data.pages / file_pages_per_frame, min_frames);
}

std::uint64_t first_word(std::span<const std::byte> page) { return aiobench::word_at(page, 0); }

std::vector<PooledFile> open_each_method(const Bench& bench, const RandomFile& data, bool direct) {
  using pageio::Method;
  std::vector<PooledFile> pools;
  for (const Method method : {Method::sync, Method::worker, Method::io_uring}) {
    try {
      pools.emplace_back(data, frames_for(data), pageio::FileOptions{.direct = direct}, method);
    } catch (const pageio::BadResultAccess& failure) {
      const std::error_code code = failure.error().code();
      if (code != pageio::Errc::method_unavailable && code != pageio::Errc::direct_io_unsupported)
        throw;
      bench.logger.say("skipped: " + failure.error().message());
    }
  }
  return pools;
}

// The first cost is that of pread, and the others are those of the pools.
std::vector<Costs> time_readers(const Bench& bench, const RandomFile& data, const MissKind& kind,
                                std::span<const PooledFile> pools, unsigned threads) {
  // The reads fill as much memory as a pool has, in turn, and so find the CPU's caches as cold.
  const std::uint64_t share = frames_for(data) / threads;
  const MappedPages memory(share * threads);
  const PlainFile plain(data, O_RDONLY | (kind.direct ? O_DIRECT : 0));
  std::vector trials{bench.trial(threads, kind.batch, nullptr, [&](Lane& lane) {
    const std::span page = memory.view()[(lane.index * share) + (lane.calls % share)];
    plain.read(lane.random.below(data.pages), page);
    lane.word += first_word(page);
  })};
  for (const PooledFile& pooled : pools) {
    trials.push_back(bench.trial(threads, kind.batch, &pooled.pool, [&](Lane& lane) {
      lane.word += Latched{pooled.file}(lane.random.below(data.pages), first_word);
    }));
  }
  if (!kind.direct) {
    for (Trial& trial : trials)
      trial = keeping_cached(bench, data, [&] { aiobench::PageCache(data.path()).load(); }, trial);
  }
  return bench.costs(fmt::format("{} on {} threads", kind.name, threads), trials);
}

void add_miss_rows(std::vector<TargetRow>& rows, const Bench& bench, const RandomFile& data,
                   const MissKind& kind) {
  const std::vector<PooledFile> pools = open_each_method(bench, data, kind.direct);
  if (pools.empty()) return;
  std::vector<TargetRow> cpu_rows;
  for (const unsigned threads : kind.thread_counts) {
    const std::vector<Costs> costs = time_readers(bench, data, kind, pools, threads);
    for (std::size_t index = 0; index < pools.size(); ++index) {
      const auto row = [&](const char* figure, Ratio ratio, std::optional<double> target) {
        return TargetRow{
            fmt::format("{}: their {}, against pread on as many threads", kind.name, figure),
            fmt::format("{:>2} thread{} {}", threads, threads == 1 ? ", " : "s,",
                        to_string(pools[index].pool.effective().method)),
            costs[index + 1],
            costs[0],
            ratio,
            target};
      };
      rows.push_back(row("rate", Ratio::rate, kind.rate_target));
      if (kind.cpu_target) cpu_rows.push_back(row("CPU time", Ratio::cpu, kind.cpu_target));
    }
  }
  rows.insert(rows.end(), cpu_rows.begin(), cpu_rows.end());
}

}  // namespace

std::vector<TargetRow> time_misses(const Bench& bench) {
  const RandomFile data(bench, bench.settings.file_bytes / small_page_bytes);
  if (data.pages / file_pages_per_frame < min_frames) {
    bench.logger.warn(fmt::format(
        "the file is so small that {:.0f}% of the misses are hits: use a --size of at least {}",
        100.0 * min_frames / static_cast<double>(data.pages),
        aiobench::format_size(min_frames * file_pages_per_frame * small_page_bytes)));
  }
  std::vector<TargetRow> rows;
  add_miss_rows(rows, bench, data,
                {.name = "Misses from the page cache",
                 .direct = false,
                 .thread_counts = {1, 2, 16, 64},
                 .batch = 32,
                 .rate_target = 0.7});
  add_miss_rows(rows, bench, data,
                {.name = "Direct misses",
                 .direct = true,
                 .thread_counts = {16, 64},
                 .batch = 1,
                 .rate_target = 0.95,
                 .cpu_target = 1.3});
  return rows;
}

}  // namespace peers
