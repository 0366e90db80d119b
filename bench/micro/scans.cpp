// Whole scans, and single requests, under each method.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "aiobench/config/parameters.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"
#include "micro/suite.hpp"

namespace micro {
namespace {

using namespace aiobench;
using pageio::Method;

struct Contender {
  const char* name;
  Method method;
  std::optional<std::uint32_t> workers{};
};

constexpr std::array contenders{
    Contender{"sync", Method::sync}, Contender{"3_workers", Method::worker, 3},
    Contender{"12_workers", Method::worker, 12}, Contender{"io_uring", Method::io_uring}};

void scan(benchmark::State& state, Config config) {
  const DataFile& data = data_file();
  const AccessPattern pattern = make_pattern(config, {data.bytes / config.block_bytes, /*seed=*/1});
  config.pool_bytes = config.workload->pool_bytes(config, pattern);
  const pageio::Result<Rig> rig = Rig::open(config, data);
  if (!rig) {
    state.SkipWithError(rig.error().message().c_str());
    return;
  }
  std::uint64_t pages = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (config.cache == Cache::cold) {
      rig->file.drop_clean_pages().value();
      PageCache(data.path).make_cold();
    }
    const Measurement run = measure(*rig, config, pattern);
    if (!run.errors.empty()) throw pageio::BadResultAccess(run.errors[0]);
    state.SetIterationTime(run.wall.count());
    pages += run.hits + run.misses;
  }
  count_pages(state, pages);
}

// A miss that the page cache serves. Left to itself, `worker` would not hand it over.
void round_trip(benchmark::State& state, const Contender& contender) {
  const auto pool = pageio::BufferPool::open(
      {.pool_bytes = pageio::min_pool_pages * page_bytes,
       .io = {
           .method = contender.method, .io_workers = contender.workers, .always_offload = true}});
  if (!pool) {
    state.SkipWithError(pool.error().message().c_str());
    return;
  }
  const pageio::File file =
      pool->open_file(data_file().path, {.checksum = checksum_of_our_pages(Config())}).value();
  constexpr std::uint64_t cycle = 8 * pageio::min_pool_pages;
  for (std::uint64_t block = 0; block < cycle; ++block) file.pin(block).value();
  std::uint64_t next = 0;
  for ([[maybe_unused]] auto iteration : state) file.pin(next++ % cycle).value();
  count_pages(state, iterations(state));
}

// A hot set of half the pool, left alone while a scan of ten times the pool runs.
void hot_set(benchmark::State& state) {
  const std::uint64_t frames =
      std::max<std::uint64_t>(data_file().bytes / page_bytes * 2 / 21, pageio::min_pool_pages);
  const Rig rig =
      Rig::open({.method = Method::automatic, .pool_bytes = frames * page_bytes}, data_file())
          .value();
  const auto hit_share = [&](pageio::BlockNumber first, pageio::BlockNumber end) {
    pageio::ReadStream stream = rig.file.stream(pageio::BlockRange::between(first, end)).value();
    while (const auto pin = stream.next()) pin->value();
    return static_cast<double>(stream.stats().hits) / static_cast<double>(end - first);
  };
  const pageio::BlockNumber hot = frames / 2;
  const pageio::BlockNumber end = rig.file.block_count();
  hit_share(hot, end);  // So that the hot set has to win its place in a full pool.
  double least = 1;
  for ([[maybe_unused]] auto iteration : state) {
    for (int pass = 0; pass < 3; ++pass) hit_share(0, hot);
    hit_share(hot, end);
    least = std::min(least, hit_share(0, hot));
  }
  state.counters["hits_kept"] = least;
  count_pages(state, iterations(state) * (end + (3 * hot)));
}

}  // namespace

void register_scans() {
  benchmark::RegisterBenchmark("hot_set", hot_set)->UseRealTime()->Unit(benchmark::kMillisecond);
  for (const char* workload : {"seq", "bitmap", "index"}) {
    for (const Cache cache : {Cache::cold, Cache::warm}) {
      for (const auto& [name, method, workers] : contenders) {
        const Config config{.method = method,
                            .workers = workers,
                            .workload = workload_named(workload),
                            .cache = cache};
        const std::string title =
            fmt::format("scan/{}/{}/{}", workload, label_of("cache", config), name);
        benchmark::RegisterBenchmark(title.c_str(), scan, config)
            ->UseManualTime()
            ->Unit(benchmark::kMillisecond);
      }
    }
  }
  for (const Contender& contender : contenders) {
    benchmark::RegisterBenchmark(fmt::format("round_trip/{}", contender.name).c_str(), round_trip,
                                 contender)
        ->UseRealTime();
  }
}

}  // namespace micro
