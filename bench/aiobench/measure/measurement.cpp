#include "aiobench/measure/measurement.hpp"

#include <algorithm>
#include <barrier>
#include <ctime>
#include <thread>
#include <utility>

#include "aiobench/workloads/common/client.hpp"
#include "aiobench/workloads/lookup.hpp"

namespace aiobench {
namespace {

using Clock = std::chrono::steady_clock;

// Look-ahead gets a share of the pool, and a smaller one would cramp it.
constexpr std::uint64_t min_default_pool_bytes = std::uint64_t{128} << 20;

struct TimedClient {
  void run() {
    const Seconds cpu_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    start = Clock::now();
    client.run();
    end = Clock::now();
    cpu = cpu_time(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
  }

  Client client;
  Clock::time_point start{};
  Clock::time_point end{};
  Seconds cpu{};
};

Measurement measure_lookups(const Rig& rig, const Config& config, const AccessPattern& pattern,
                            const std::function<void()>& before_timing) {
  Measurement run;
  if (config.cache == Cache::warm) look_up(rig.file, config, pattern, run);
  before_timing();
  const pageio::PoolStats before = rig.pool.stats();
  time_on_this_thread(run, [&] { look_up(rig.file, config, pattern, run); });
  add_difference(run, before, rig.pool.stats());
  return run;
}

}  // namespace

void time_on_this_thread(Measurement& run, const std::function<void()>& work) {
  const Seconds cpu_before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  const Seconds own_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
  run.wall = time_of(work);
  run.caller_cpu = cpu_time(CLOCK_THREAD_CPUTIME_ID) - own_before;
  run.cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
}

Seconds cpu_time(clockid_t clock) {
  timespec time{};
  (void)::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void add_difference(Measurement& run, const pageio::PoolStats& before,
                    const pageio::PoolStats& after) {
  run.cpu += after.workers.cpu_time - before.workers.cpu_time;
  run.stall = after.cache.stall_time - before.cache.stall_time;
  run.hits = after.cache.hits - before.cache.hits;
  run.misses = after.cache.misses - before.cache.misses;
  run.reads = after.io.reads - before.io.reads;
  run.bytes_read = after.io.bytes_read - before.io.bytes_read;
  run.writes = after.io.writes - before.io.writes;
  run.bytes_written = after.io.bytes_written - before.io.bytes_written;
  run.write_stalls = after.cache.write_stalls - before.cache.write_stalls;
  run.pages_offloaded = after.io.pages_offloaded - before.io.pages_offloaded;
  run.workers_peak = after.workers.peak;
  (run.read_latency = after.io.read_latency) -= before.io.read_latency;
  (run.write_latency = after.io.write_latency) -= before.io.write_latency;
}

void run_together(std::size_t count, const std::function<void()>& at_meeting,
                  const std::function<void(std::size_t, const std::function<void()>&)>& body) {
  std::barrier meeting(static_cast<std::ptrdiff_t>(count), [&]() noexcept { at_meeting(); });
  std::vector<std::jthread> threads;
  try {
    for (std::size_t index = 0; index < count; ++index) {
      threads.emplace_back([&, index] { body(index, [&] { meeting.arrive_and_wait(); }); });
    }
  } catch (const std::system_error& error) {
    for (std::size_t i = threads.size(); i < count; ++i) meeting.arrive_and_drop();
    throw std::system_error(error.code(), "cannot start a thread for each client");
  }
}

std::uint64_t default_pool_bytes(const Config& config, const AccessPattern& pattern) {
  if (spills(config)) return 0;
  if (is_raw(config)) {
    // A smaller pool would not get huge pages.
    return std::max<std::uint64_t>(raw_depth(config), pageio::min_pool_pages) * config.block_bytes +
           pageio::system_huge_page_bytes();
  }
  if (writes(config)) {
    const std::uint64_t pages =
        std::min(pattern.file_pages / 8, min_default_pool_bytes / config.block_bytes);
    return std::max<std::uint64_t>(
               {pages, pageio::min_pool_pages, std::uint64_t{2} * config.clients}) *
           config.block_bytes;
  }
  // A stream may have twice its depth in its window, and gets at most a quarter of the pool.
  const std::uint64_t for_depth = std::uint64_t{8} * config.io_concurrency.value_or(0);
  const std::uint64_t wanted = std::max(
      std::max(pattern.distinct_pages, for_depth) * config.block_bytes, min_default_pool_bytes);
  return std::min(wanted,
                  pageio::usable_memory_bytes() / 4 / config.block_bytes * config.block_bytes);
}

pageio::IoOptions io_options(const Config& config, const std::filesystem::path& worker_path) {
  pageio::IoOptions io{.method = config.method,
                       .io_workers = config.workers,
                       .worker_path = worker_path,
                       .always_offload = config.like_pg18 && config.io_concurrency != 0};
  io.max_requests = std::clamp(config.io_concurrency.value_or(0) * (config.clients + 1),
                               io.max_requests, pageio::max_io_requests);
  return io;
}

pageio::Method effective_method(const pageio::IoOptions& io) {
  if (io.method != pageio::Method::automatic) return io.method;
  return pageio::BufferPool::open({.pool_bytes = std::size_t{1} << 20, .io = io})
      .value()
      .effective()
      .method;
}

pageio::Result<Rig> Rig::open(const Config& config, const DataFile& data,
                              const pageio::IoOptions& io) {
  auto pool = pageio::BufferPool::open({.pool_bytes = config.pool_bytes.value_or(0),
                                        .page_bytes = config.block_bytes,
                                        .io = io,
                                        .prefault = true,
                                        .background_writer = config.background_writer});
  if (!pool) return pool.error();
  auto file = pool->open_file(data.path, {.mode = writes(config) ? pageio::OpenMode::read_write
                                                                 : pageio::OpenMode::read_only,
                                          .direct = config.direct,
                                          .checksum = checksum_of(config),
                                          .first_block = data.first_block});
  if (!file) return file.error();
  return Rig{.pool = *std::move(pool), .file = *std::move(file)};
}

Measurement measure(const Rig& rig, const Config& config, const AccessPattern& pattern,
                    const std::function<void()>& before_timing) {
  if (config.scan == Scan::lookup) return measure_lookups(rig, config, pattern, before_timing);
  std::vector<TimedClient> clients;
  clients.reserve(pattern.clients.size());
  for (const Visits& visits : pattern.clients)
    clients.push_back({Client(rig.file, config, visits)});

  pageio::PoolStats before;
  Seconds cpu_before{};
  run_together(
      clients.size(),
      [&] {
        before_timing();
        before = rig.pool.stats();
        cpu_before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
      },
      [&](std::size_t index, const auto& meet) {
        clients[index].client.warm_up();
        meet();
        clients[index].run();
      });

  Measurement result;
  if (writes(config)) {
    const Seconds own_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    result.checkpoint = time_of([&] {
      if (auto done = rig.pool.checkpoint(); !done) result.errors.push_back(done.error());
    });
    result.caller_cpu = cpu_time(CLOCK_THREAD_CPUTIME_ID) - own_before;
  }
  result.cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
  result.wall = std::ranges::max_element(clients, {}, &TimedClient::end)->end -
                std::ranges::min_element(clients, {}, &TimedClient::start)->start +
                result.checkpoint;
  add_difference(result, before, rig.pool.stats());
  for (const auto& [client, start, end, cpu] : clients) {
    result.caller_cpu += cpu;
    result.digest += client.digest();
    result.errors.insert(result.errors.end(), client.errors().begin(), client.errors().end());
  }
  return result;
}

}  // namespace aiobench
