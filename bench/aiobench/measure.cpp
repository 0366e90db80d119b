#include "aiobench/measure.hpp"

#include <endian.h>

#include <algorithm>
#include <barrier>
#include <cstring>
#include <ctime>
#include <thread>
#include <utility>

namespace aiobench {
namespace {

using Clock = std::chrono::steady_clock;
using pageio::ReadStream;

// Look-ahead gets a share of the pool, and a smaller one would cramp it.
constexpr std::uint64_t min_default_pool_bytes = std::uint64_t{128} << 20;

Seconds cpu_time(clockid_t clock) {
  timespec time{};
  (void)::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void spin(std::chrono::nanoseconds duration) {
  const Clock::time_point end = Clock::now() + duration;
  while (Clock::now() < end) {
  }
}

ReadStream open_stream(const pageio::File& file, const Config& config, const Visits& visits) {
  pageio::StreamOptions options{.combine_limit_bytes = config.combine_limit_bytes,
                                .max_gap_bytes = config.max_gap_bytes,
                                .ordered = config.ordered};
  options.io_concurrency = config.io_concurrency.value_or(options.io_concurrency);
  return std::visit([&](const auto& blocks) { return file.stream(blocks, options).value(); },
                    visits);
}

struct Client {
  void warm_up() {
    while (warming.next()) {
    }
  }

  void scan(std::chrono::nanoseconds work) {
    const Seconds cpu_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    start = Clock::now();
    std::uint64_t sum = 0;
    while (std::optional<pageio::Result<pageio::Pin>> pin = stream.next()) {
      if (*pin) {
        const pageio::ReadGuard page = std::move(**pin).read();
        sum += digest_of(page.bytes());
        if (work.count() > 0) spin(work);
        continue;
      }
      // Damage concerns one page. Anything else would only repeat itself.
      const std::error_code code = errors.emplace_back(pin->error()).code();
      if (code != pageio::Errc::corrupt_page && code != std::errc::io_error) break;
    }
    end = Clock::now();
    cpu = cpu_time(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    digest = sum;
  }

  ReadStream warming;
  ReadStream stream;
  Clock::time_point start;
  Clock::time_point end;
  Seconds cpu{};
  std::uint64_t digest = 0;
  std::vector<pageio::Error> errors;
};

// Runs `body(client, meet)` on a thread for each. `at_meeting` runs when all have called `meet`.
template <class AtMeeting, class Body>
void run_together(std::span<Client> clients, AtMeeting at_meeting, Body body) {
  std::barrier meeting(std::ssize(clients), [&]() noexcept { at_meeting(); });
  std::vector<std::jthread> threads;
  try {
    for (Client& client : clients) {
      threads.emplace_back([&] { body(client, [&] { meeting.arrive_and_wait(); }); });
    }
  } catch (const std::system_error& error) {
    for (std::size_t i = threads.size(); i < clients.size(); ++i) meeting.arrive_and_drop();
    throw std::system_error(error.code(), "cannot start a thread for each client");
  }
}

}  // namespace

std::uint64_t digest_of(std::span<const std::byte> page) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < page.size(); at += 512) {
    std::uint64_t word = 0;
    std::memcpy(&word, &page[at], sizeof word);
    sum += le64toh(word);
  }
  return sum;
}

std::uint64_t default_pool_bytes(const Config& config, const Workload& workload) {
  // A stream may have twice its depth in its window, and gets at most a quarter of the pool.
  const std::uint64_t for_depth = std::uint64_t{8} * config.io_concurrency.value_or(0);
  const std::uint64_t wanted = std::max(
      std::max(workload.distinct_pages, for_depth) * config.block_bytes, min_default_pool_bytes);
  return std::min(wanted,
                  pageio::usable_memory_bytes() / 4 / config.block_bytes * config.block_bytes);
}

pageio::Result<Rig> Rig::open(const Config& config, const DataFile& data,
                              const std::filesystem::path& worker_path) {
  pageio::IoOptions io{.method = config.method,
                       .io_workers = config.workers,
                       .worker_path = worker_path,
                       .always_offload = config.like_pg18 && config.io_concurrency != 0};
  io.max_requests = std::clamp(config.io_concurrency.value_or(0) * (config.clients + 1),
                               io.max_requests, pageio::max_io_requests);
  auto pool = pageio::BufferPool::open({.pool_bytes = config.pool_bytes.value_or(0),
                                        .page_bytes = config.block_bytes,
                                        .io = io,
                                        .prefault = true});
  if (!pool) return pool.error();
  auto file = pool->open_file(
      data.path,
      {.direct = config.direct, .checksum = checksum_of(config), .first_block = data.first_block});
  if (!file) return file.error();
  return Rig{.pool = *std::move(pool), .file = *std::move(file)};
}

Measurement measure(const Rig& rig, const Config& config, const Workload& workload,
                    const std::function<void()>& before_timing) {
  std::vector<Client> clients(workload.clients.size());
  for (std::size_t i = 0; i < clients.size(); ++i) {
    const Visits& visits = workload.clients[i];
    if (config.cache == Cache::warm) clients[i].warming = open_stream(rig.file, config, visits);
    clients[i].stream = open_stream(rig.file, config, visits);
  }

  pageio::PoolStats before;
  Seconds cpu_before{};
  run_together(
      clients,
      [&] {
        before_timing();
        before = rig.pool.stats();
        cpu_before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
      },
      [&](Client& client, auto meet) {
        client.warm_up();
        meet();
        client.scan(config.work);
      });
  const Seconds cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
  const pageio::PoolStats after = rig.pool.stats();

  Measurement result{.wall = std::ranges::max_element(clients, {}, &Client::end)->end -
                             std::ranges::min_element(clients, {}, &Client::start)->start,
                     .cpu = cpu + after.workers.cpu_time - before.workers.cpu_time,
                     .reads = after.io.reads - before.io.reads,
                     .bytes_read = after.io.bytes_read - before.io.bytes_read,
                     .pages_offloaded = after.io.pages_offloaded - before.io.pages_offloaded,
                     .workers_peak = after.workers.peak,
                     .latency = after.io.read_latency};
  result.latency -= before.io.read_latency;
  for (const Client& client : clients) {
    const pageio::StreamStats stats = client.stream.stats();
    result.hits += stats.hits;
    result.misses += stats.misses;
    result.stall += stats.stall;
    result.caller_cpu += client.cpu;
    result.digest += client.digest;
    result.errors.insert(result.errors.end(), client.errors.begin(), client.errors.end());
  }
  return result;
}

}  // namespace aiobench
