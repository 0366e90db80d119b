#include "aiobench/workloads/common/pool_workload.hpp"

#include <algorithm>
#include <utility>

namespace aiobench {
namespace {

using Clock = std::chrono::steady_clock;

// Look-ahead gets a share of the pool, and a smaller one would cramp it.
constexpr std::uint64_t min_default_pool_bytes = std::uint64_t{128} << 20;

struct TimedClient {
  void run() {
    const Seconds cpu_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    start = Clock::now();
    try {
      client->run();
    } catch (const pageio::BadResultAccess& failure) {
      client->errors.push_back(failure.error());
    }
    end = Clock::now();
    cpu = cpu_time(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
  }

  std::unique_ptr<Client> client;
  Clock::time_point start{};
  Clock::time_point end{};
  Seconds cpu{};
};

}  // namespace

std::uint64_t PoolWorkload::pool_bytes(const Config& config, const AccessPattern& pattern) const {
  if (config.pool_bytes) return *config.pool_bytes;
  if (can_write()) {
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

pageio::Result<Measurement> PoolWorkload::run(const RunContext& context) const {
  const PageCache cache(context.data.path);
  const pageio::Result<Rig> rig = Rig::open(context.config, context.data, context.io);
  if (!rig) return rig.error();
  context.prepare_cache(cache);
  std::optional<double> resident;
  Measurement result =
      measure(*rig, context.config, context.pattern, [&] { resident = cache.resident_share(); });
  result.resident_before = resident;
  // A page counts as wasted when it leaves the pool.
  if (uses("stop_after") && rig->file.drop_clean_pages())
    result.pages_wasted = rig->file.stats().cache.look_ahead_wasted;
  return result;
}

Measurement PoolWorkload::measure(const Rig& rig, const Config& config,
                                  const AccessPattern& pattern,
                                  const std::function<void()>& before_timing) const {
  Clients clients;
  for (const Visits& visits : pattern.clients)
    clients.push_back(make_client(rig.file, config, visits));
  return time_clients(rig, std::move(clients), writes(config) ? Ending::checkpoint : Ending::none,
                      before_timing);
}

Measurement PoolWorkload::time_clients(const Rig& rig, Clients untimed, Ending ending,
                                       const std::function<void()>& before_timing) {
  std::vector<TimedClient> clients;
  clients.reserve(untimed.size());
  for (std::unique_ptr<Client>& client : untimed) clients.push_back({std::move(client)});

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
        clients[index].client->warm_up();
        meet();
        clients[index].run();
      });

  Measurement result;
  if (ending == Ending::checkpoint) {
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
    result.digest += client->digest;
    result.errors.insert(result.errors.end(), client->errors.begin(), client->errors.end());
  }
  return result;
}

std::unique_ptr<Client> PoolWorkload::make_client(const pageio::File& file, const Config& config,
                                                  const Visits& visits) const {
  return std::make_unique<ScanClient>(file, config, visits);
}

Measurement measure(const Rig& rig, const Config& config, const AccessPattern& pattern) {
  return dynamic_cast<const PoolWorkload&>(*config.workload).measure(rig, config, pattern, [] {});
}

}  // namespace aiobench
