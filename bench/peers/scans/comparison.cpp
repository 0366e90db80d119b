#include "peers/scans/comparison.hpp"

#include <fcntl.h>
#include <liburing.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>
#include <utility>

#include "aiobench/base/units.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/run/runner.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/registry.hpp"
#include "peers/fio.hpp"
#include "peers/report.hpp"
#include "peers/scans/c_lookups.hpp"
#include "peers/scans/plain_loops.hpp"
#include "peers/threads/fixtures.hpp"

namespace peers {
namespace {

using namespace aiobench;
using pageio::Method;
using Rows = std::vector<TargetRow>;

// aiobench's data file, and ways to time what reads it. Costs are for each page that is read.
class ScanBench {
 public:
  explicit ScanBench(const ScanSettings& settings)
      : settings_(settings),
        experiment_{.configs = {Config()},
                    .size_bytes = settings.file_bytes,
                    .directory = settings.directory},
        runner_(experiment_, logger_),
        data_(locate_data_file(experiment_, Config())) {
    if (!std::ofstream(data_.path)) fail_with_errno(data_.path, "create");
    fill_scratch_file(data_, Config(), logger_);
  }

  [[nodiscard]] const DataFile& data() const { return data_; }

  [[nodiscard]] unsigned rounds() const { return settings_.rounds; }

  // A run of aiobench. Of a spill, only the reading counts.
  Trial workload(const Config& config) {
    const auto run = [this, config] {
      Result result = runner_.prepare(std::span(&config, 1)).at(0);
      const std::optional<Metrics> metrics = runner_.run_once(result);
      if (!metrics) fail("{}", result.reason);
      const std::optional<SpillMetrics>& spill = metrics->spill;
      return Cost::of(Seconds(spill ? spill->read_seconds : metrics->seconds),
                      Seconds(spill ? spill->read_cpu_seconds : metrics->cpu_seconds),
                      static_cast<double>(metrics->pages));
    };
    const bool fills_page_cache = config.cache == Cache::cold && !config.direct;
    return [=](std::uint64_t) { return fills_page_cache ? second_of_two(run) : run(); };
  }

  // Adds fio at each of its depths.
  void add_fio(std::vector<Trial>& trials, const BlockList& blocks, std::size_t block_bytes) const {
    const Command flags =
        replay_with_fio(settings_.directory, data_.path.filename(), blocks, block_bytes);
    for (const FioSettings fio : fio_settings) {
      trials.emplace_back([=, this, count = static_cast<double>(blocks.size())](std::uint64_t) {
        const Cost all = time_fio(settings_.directory, fio.random_depth, flags);
        return Cost{all.wall_ns / count, all.cpu_ns / count};
      });
    }
  }

 private:
  const ScanSettings& settings_;
  Logger logger_;
  Experiment experiment_;
  Runner runner_;
  DataFile data_;
};

Costs best_of_fio(std::span<const Costs> costs) {
  return std::ranges::min(costs.last(fio_settings.size()), {}, &Cost::wall_ns);
}

void read_a_word_of_each(pageio::ReadStream pages) {
  volatile std::uint64_t word = 0;
  while (auto pin = pages.next()) {
    const pageio::ReadGuard page = std::move(*pin).value().read();
    word = word + word_at(page.bytes(), 0);
  }
}

// The pool has the default options. Its start and end are timed too, and the first touch of its
// memory, of which the loop is spared.
Rows time_buffered(ScanBench& bench) {
  const std::filesystem::path& path = bench.data().path;
  const pageio::PoolOptions defaults;
  const auto pages =
      static_cast<double>(bench.data().bytes) / static_cast<double>(defaults.page_bytes);
  const auto cold = [&](const auto& timing) -> Trial {
    return [&path, timing](std::uint64_t) {
      return second_of_two([&] {
        PageCache(path).make_cold();
        return timing();
      });
    };
  };
  const MappedPages memory(defaults.pool_bytes / small_page_bytes);
  std::vector<Trial> trials;
  constexpr std::array methods{Method::sync, Method::worker, Method::io_uring};
  trials.reserve(methods.size() + 2);
  for (const Method method : methods) {
    trials.push_back(cold([&, method] {
      Seconds workers{};
      const auto scan = [&] {
        auto pool = pageio::BufferPool::open({.io = {.method = method}}).value();
        const pageio::File file = pool.open_file(path).value();
        read_a_word_of_each(
            file.stream(pageio::BlockRange::between(0, file.block_count())).value());
        workers = pool.stats().workers.cpu_time;
      };
      Cost cost = cost_of(scan, pages);
      cost.cpu_ns += Cost::of({}, workers, pages).cpu_ns;
      return cost;
    }));
  }
  for (const int advice : {POSIX_FADV_NORMAL, POSIX_FADV_SEQUENTIAL}) {
    trials.push_back(cold([&, advice] {
      return cost_of([&] { read_with_pread(path, advice, memory.bytes()); }, pages);
    }));
  }
  const std::string heading =
      "A cold buffered sequential scan, against the better loop of 128 KiB preads";
  const std::vector<Costs> costs = costs_of(trials, bench.rounds(), heading);
  const Costs loop = std::ranges::min(std::span(costs).last(2), {}, &Cost::wall_ns);
  Rows rows;
  for (std::size_t i = 0; i < methods.size(); ++i) {
    const std::string name(to_string(methods[i]));
    rows.push_back({heading, name + ", speed", costs[i], loop, Ratio::rate, 1.0});
    rows.push_back({heading, name + ", CPU", costs[i], loop, Ratio::cpu, 1.7});
  }
  return rows;
}

pageio::BufferPool open_ring_pool() {
  return pageio::BufferPool::open({.pool_bytes = std::size_t{64} << 20,
                                   .page_bytes = small_page_bytes,
                                   .io = {.method = Method::io_uring},
                                   .prefault = true})
      .value();
}

// It fills as much memory as a pool does. fio reads into the same few buffers again and again.
Trial bare_ring(const std::filesystem::path& path, const BlockList& blocks, std::size_t block_bytes,
                std::span<std::byte> memory) {
  return [=, &path, &blocks](std::uint64_t) {
    return cost_of(
        [&] { BareRing(path, IORING_SETUP_COOP_TASKRUN).read(blocks, block_bytes, memory); },
        static_cast<double>(blocks.size()));
  };
}

// A quarter of the pages of 4 KiB. No two are neighbours, so nobody can merge them.
Rows time_direct(ScanBench& bench) {
  const std::filesystem::path& path = bench.data().path;
  BlockList blocks(bench.data().bytes / small_page_bytes / 4);
  std::ranges::generate(blocks, [next = pageio::BlockNumber{0}]() mutable { return 4 * next++; });
  shuffle(blocks, /*seed=*/1);
  const auto pages = static_cast<double>(blocks.size());
  PageCache(path).make_cold();

  const pageio::BufferPool pool = open_ring_pool();
  const pageio::File file = pool.open_file(path, {.direct = true}).value();
  const MappedPages memory(pool.frame_count());
  const auto stream = [&] {
    read_a_word_of_each(file.stream(blocks, {.max_gap_bytes = 0}).value());
  };
  std::vector<Cost> of_consumer;
  const auto timed_stream = [&](std::uint64_t) {
    file.drop_clean_pages().value();
    const Seconds before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    const Cost cost = cost_of(stream, pages);
    of_consumer.push_back(
        {cost.wall_ns, Cost::of({}, cpu_time(CLOCK_THREAD_CPUTIME_ID) - before, pages).cpu_ns});
    return cost;
  };
  std::vector<Trial> trials{timed_stream,
                            bare_ring(path, blocks, small_page_bytes, memory.bytes())};
  bench.add_fio(trials, blocks, small_page_bytes);
  const std::string heading = "A cold direct random stream of 4 KiB pages, under io_uring";
  const std::vector<Costs> costs = costs_of(trials, bench.rounds(), heading);
  return {{heading, "speed, of fio's best", costs[0], best_of_fio(costs), Ratio::rate, 0.97},
          {heading, "speed, of a bare ring's", costs[0], costs[1], Ratio::rate},
          {heading, "CPU, of a bare ring's", costs[0], costs[1], Ratio::cpu, 1.2},
          {heading, "consumer's share of CPU", Costs::of(of_consumer), costs[0], Ratio::cpu, 0.2}};
}

// Each batch ends before the next begins, as the steps of a graph search do.
Rows time_batches(ScanBench& bench) {
  constexpr std::size_t batch_blocks = 32;
  const std::filesystem::path& path = bench.data().path;
  PageCache(path).make_cold();
  const pageio::BufferPool pool = open_ring_pool();
  const pageio::File file = pool.open_file(path, {.direct = true}).value();
  const MappedPages memory(pool.frame_count());
  BareRing ring(path, /*flags=*/0);

  using Batch = std::span<const pageio::BlockNumber>;
  const auto in_batches = [&](std::function<void(Batch)> read) -> Trial {
    return [&, read = std::move(read)](std::uint64_t seed) {
      BlockList blocks = sample_blocks(file.block_count() / 8 / batch_blocks * batch_blocks,
                                       file.block_count(), seed);
      shuffle(blocks, seed);
      file.drop_clean_pages().value();
      const auto read_all = [&] {
        for (Batch rest = blocks; !rest.empty(); rest = rest.subspan(batch_blocks))
          read(rest.first(batch_blocks));
      };
      return cost_of(read_all, static_cast<double>(blocks.size()));
    };
  };
  const auto prefetch = [&](Batch batch) {
    file.prefetch(batch).value();
    for (const pageio::BlockNumber block : batch) file.read(block).value();
  };
  const auto stream = [&](bool all_needed) {
    return in_batches([&, all_needed](Batch batch) {
      read_a_word_of_each(
          file.stream(BlockList(batch.begin(), batch.end()), {.all_needed = all_needed}).value());
    });
  };
  const std::string heading =
      "Batches of 32 cold direct pages of 4 KiB, against a bare ring's time";
  const std::vector<Costs> costs = costs_of(
      std::vector<Trial>{
          in_batches([&](Batch batch) { ring.read(batch, small_page_bytes, memory.bytes()); }),
          in_batches(prefetch), stream(true), stream(false)},
      bench.rounds(), heading);
  return {{heading, "prefetch", costs[1], costs[0], Ratio::time, 1.25},
          {heading, "a stream with all_needed", costs[2], costs[0], Ratio::time, 1.25},
          {heading, "a stream without", costs[3], costs[0], Ratio::time}};
}

TargetRow compare_with_sync(ScanBench& bench, Config config, TargetRow row) {
  const Trial under_sync = bench.workload(config);
  config.method = Method::worker;
  config.workers = 3;
  const std::vector<Costs> costs =
      costs_of(std::vector<Trial>{bench.workload(config), under_sync}, bench.rounds(), row.name);
  row.ours = costs[0];
  row.base = costs[1];
  return row;
}

Rows time_workers(ScanBench& bench) {
  Rows rows;
  for (const Cache cache : {Cache::os, Cache::cold}) {
    for (const char* scan : {"seq", "bitmap", "index"}) {
      for (const std::uint32_t clients : {1U, 8U}) {
        rows.push_back(compare_with_sync(
            bench, {.workload = workload_named(scan), .cache = cache, .clients = clients},
            {.heading = "The time of three workers, against sync",
             .name = fmt::format("{}, {}, {}", scan, cache == Cache::os ? "cached" : "cold",
                                 aiobench::format_count(clients, "thread")),
             .ratio = Ratio::time,
             .target = 1.05}));
      }
    }
  }
  return rows;
}

Rows time_work(ScanBench& bench) {
  return {compare_with_sync(
      bench,
      {.workload = workload_named("seq"), .cache = Cache::os, .work = std::chrono::microseconds(1)},
      {.heading = "Three workers against sync, with a microsecond of work for each page",
       .name = "seq, cached",
       .ratio = Ratio::rate,
       .target = 1.9})};
}

Rows time_lookups(ScanBench& bench) {
  Config config{.method = Method::io_uring,
                .workload = workload_named("lookup"),
                .cache = Cache::cold,
                .direct = true,
                .clients = 256};
  const std::uint64_t pages = bench.data().bytes / config.block_bytes;
  config.blocks = static_cast<std::uint32_t>(pages / 2);
  BlockList blocks = sample_blocks(config.blocks, pages, /*seed=*/1);
  shuffle(blocks, /*seed=*/1);
  const std::filesystem::path& path = bench.data().path;
  const auto through_c = [&](std::uint64_t) {
    return time_c_lookups(path, blocks, static_cast<std::uint32_t>(config.block_bytes),
                          config.clients);
  };
  const MappedPages memory(blocks.size() * config.block_bytes / small_page_bytes);
  std::vector<Trial> trials{bench.workload(config), through_c,
                            bare_ring(path, blocks, config.block_bytes, memory.bytes())};
  bench.add_fio(trials, blocks, config.block_bytes);
  const std::string heading =
      "The speed of 256 look-ups on one thread, cold and direct; only pageio verifies";
  const std::vector<Costs> costs = costs_of(trials, bench.rounds(), heading);
  return {{heading, "Asio, of fio's best", costs[0], best_of_fio(costs), Ratio::rate, 0.95},
          {heading, "C, of fio's best", costs[1], best_of_fio(costs), Ratio::rate, 0.95},
          {heading, "Asio, of a bare ring's", costs[0], costs[2], Ratio::rate},
          {heading, "C, of a bare ring's", costs[1], costs[2], Ratio::rate}};
}

Rows time_tapes(ScanBench& bench) {
  const std::string heading = "64 tapes read back cold, against one, under io_uring";
  Rows rows;
  for (const bool direct : {false, true}) {
    const auto spill = [&](std::uint32_t tapes) {
      return bench.workload({.method = Method::io_uring,
                             .workload = workload_named("spill-hash"),
                             .cache = Cache::cold,
                             .direct = direct,
                             .tapes = tapes});
    };
    const std::vector<Costs> costs =
        costs_of(std::vector<Trial>{spill(64), spill(1)}, bench.rounds(), heading);
    rows.push_back({heading, direct ? "direct" : "buffered", costs[0], costs[1], Ratio::rate, 0.9});
  }
  return rows;
}

struct Group {
  const char* name;
  Rows (*time)(ScanBench&);
};

constexpr std::array<Group, 7> groups{{{"buffered", time_buffered},
                                       {"direct", time_direct},
                                       {"batches", time_batches},
                                       {"workers", time_workers},
                                       {"work", time_work},
                                       {"lookups", time_lookups},
                                       {"tapes", time_tapes}}};

}  // namespace

std::vector<std::string> scan_group_names() {
  std::vector<std::string> names(groups.size());
  std::ranges::transform(groups, names.begin(), &Group::name);
  return names;
}

std::string compare_scans(const ScanSettings& settings) {
  ScanBench bench(settings);
  Rows rows;
  for (const Group& group : groups) {
    if (!settings.groups.empty() && std::ranges::count(settings.groups, group.name) == 0) continue;
    for (TargetRow& row : group.time(bench)) rows.push_back(std::move(row));
  }
  return fmt::format(
      "Scans of {} MiB, {} CPUs, medians of {} alternating rounds. An operation is a page.\n\n{}",
      settings.file_bytes >> 20, std::thread::hardware_concurrency(), settings.rounds,
      format_targets(rows));
}

}  // namespace peers
