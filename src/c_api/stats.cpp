// The C API's statistics.
#include <bit>

#include "c_api/boundary.hpp"

namespace pageio::detail::c_api {
namespace {

std::uint64_t count_of(std::chrono::nanoseconds time) {
  return static_cast<std::uint64_t>(time.count());
}

int write_stats(const PoolStats& given, const DeviceStats& device, pageio_stats* out) {
  const std::size_t size = size_of_structure(out, "pageio_stats");
  const auto& [io, workers, cache] = given;
  const pageio_stats all{.struct_size = size,
                         .reads = io.reads,
                         .bytes_read = io.bytes_read,
                         .writes = io.writes,
                         .bytes_written = io.bytes_written,
                         .syncs = io.syncs,
                         .retries = io.retries,
                         .failures = io.failures,
                         .hits = cache.hits,
                         .misses = cache.misses,
                         .evictions = cache.evictions,
                         .look_ahead_used = cache.look_ahead_used,
                         .look_ahead_wasted = cache.look_ahead_wasted,
                         .read_stalls = cache.read_stalls,
                         .write_stalls = cache.write_stalls,
                         .stall_nanoseconds = count_of(cache.stall_time),
                         .unmarked_changes = cache.unmarked_changes,
                         .pages_repaired = cache.pages_repaired,
                         .pages_offloaded = io.pages_offloaded,
                         .reads_cancelled = io.reads_cancelled,
                         .workers_running = workers.running,
                         .workers_peak = workers.peak,
                         .workers_replaced = workers.replaced,
                         .workers_cpu_nanoseconds = count_of(workers.cpu_time),
                         .quiet_read_nanoseconds = count_of(device.quiet_read_latency),
                         .bulk_depth = device.bulk_depth};
  std::memset(out, 0, size);
  std::memcpy(out, &all, std::min(size, sizeof all));
  return PAGEIO_OK;
}

int write_latencies(const IoStats& io, pageio_histogram* reads, pageio_histogram* writes) {
  *reads = std::bit_cast<pageio_histogram>(io.read_latency);
  *writes = std::bit_cast<pageio_histogram>(io.write_latency);
  return PAGEIO_OK;
}

static_assert(PAGEIO_IO_RESIZE == static_cast<int>(IoOperation::resize));

template <class Wrapper>
int visit_requests(const Wrapper* wrapper, pageio_request_visitor* visit, void* context) {
  return guarded([&] {
    for (const auto& [io, path, offset, bytes, age] : handle_of(wrapper).requests_in_flight())
      visit(context, static_cast<std::uint32_t>(io), path.c_str(), offset, bytes, count_of(age));
    return int{PAGEIO_OK};
  });
}

}  // namespace
}  // namespace pageio::detail::c_api

using namespace pageio::detail::c_api;

int pageio_pool_stats(const pageio_pool* pool, pageio_stats* stats) {
  return guarded([&] { return write_stats(handle_of(pool).stats(), {}, stats); });
}

int pageio_file_stats(const pageio_file* file, pageio_stats* stats) {
  return guarded([&] {
    const pageio::FileStats all = handle_of(file).stats();
    return write_stats({.io = all.io, .cache = all.cache}, all.device, stats);
  });
}

int pageio_stream_stats(const pageio_stream* stream, pageio_stats* stats) {
  return guarded([&] {
    const auto [hits, misses, stall_time] = handle_of(stream).stats();
    return write_stats({.cache = {.hits = hits, .misses = misses, .stall_time = stall_time}}, {},
                       stats);
  });
}

int pageio_pool_latencies(const pageio_pool* pool, pageio_histogram* reads,
                          pageio_histogram* writes) {
  return guarded([&] { return write_latencies(handle_of(pool).stats().io, reads, writes); });
}

int pageio_file_latencies(const pageio_file* file, pageio_histogram* reads,
                          pageio_histogram* writes) {
  return guarded([&] { return write_latencies(handle_of(file).stats().io, reads, writes); });
}

int pageio_pool_requests_in_flight(const pageio_pool* pool, pageio_request_visitor* visit,
                                   void* context) {
  return visit_requests(pool, visit, context);
}

int pageio_file_requests_in_flight(const pageio_file* file, pageio_request_visitor* visit,
                                   void* context) {
  return visit_requests(file, visit, context);
}

int pageio_pool_workers(const pageio_pool* pool,
                        void (*visit)(void* context, const int* process_ids, size_t count,
                                      const char* last_failure),
                        void* context) {
  return guarded([&] {
    const pageio::WorkerStats all = handle_of(pool).stats().workers;
    visit(context, all.process_ids.data(), all.process_ids.size(), all.last_failure.c_str());
    return int{PAGEIO_OK};
  });
}

uint64_t pageio_histogram_quantile(const pageio_histogram* histogram, double share) {
  return count_of(std::bit_cast<pageio::LatencyHistogram>(*histogram).quantile(share));
}
