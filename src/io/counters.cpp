#include "io/counters.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <span>
#include <utility>

namespace pageio::detail {

void Counters::count_without_latency(const Transfer& transfer) {
  if (transfer.io_error() == IoError::cancelled()) {
    counts_.add(reads_cancelled, 1);
    return;
  }
  counts_.add(retries, transfer.retries());
  if (transfer.failed()) counts_.add(failures, 1);
  if (transfer.offloaded()) counts_.add(pages_offloaded, transfer.wanted_count());
  if (transfer.operation() == IoOperation::sync) counts_.add(syncs, 1);
  if (transfer.total_bytes() == 0) return;
  const bool is_read = transfer.operation() == IoOperation::read;
  counts_.add(is_read ? reads : writes, 1);
  counts_.add(is_read ? bytes_read : bytes_written, transfer.done_bytes());
}

CacheStats Counters::cache_stats() const {
  const os::ThreadCounters::Totals totals = counts_.totals();
  return {.hits = totals[hits],
          .misses = totals[misses],
          .evictions = totals[evictions],
          .look_ahead_used = totals[look_ahead_used],
          .look_ahead_wasted = totals[look_ahead_wasted],
          .read_stalls = totals[read_stalls],
          .write_stalls = totals[write_stalls],
          .stall_time = std::chrono::nanoseconds(totals[stall_nanoseconds]),
          .unmarked_changes = totals[unmarked_changes],
          .pages_repaired = totals[pages_repaired]};
}

IoStats Counters::io_stats_without_latencies() const {
  const os::ThreadCounters::Totals totals = counts_.totals();
  return {.reads = totals[reads],
          .bytes_read = totals[bytes_read],
          .writes = totals[writes],
          .bytes_written = totals[bytes_written],
          .retries = totals[retries],
          .pages_offloaded = totals[pages_offloaded],
          .syncs = totals[syncs],
          .failures = totals[failures],
          .reads_cancelled = totals[reads_cancelled]};
}

void PoolCounters::count(const Transfer& transfer, std::chrono::nanoseconds latency) {
  FileCounters* file = transfer.target().counters;
  count_without_latency(transfer);
  if (file != nullptr) file->count_without_latency(transfer);
  if (transfer.total_bytes() == 0 || transfer.io_error() == IoError::cancelled()) return;

  const bool is_write = transfer.operation() == IoOperation::write;
  Shard& shard = shards_[os::thread_shard()];
  Latencies& latencies = latencies_[os::thread_shard()];
  const os::Lock lock(shard.mutex);
  const std::uint64_t bit = std::uint64_t{1} << os::thread_shard();
  if ((used_shards_ & bit) == 0) used_shards_ |= bit;
  latencies.of_pool[is_write ? 1 : 0].add(latency);
  if (file != nullptr) latencies.for_files[shard.samples++] = {file, latency, is_write};
  if (shard.samples == latencies.for_files.size()) flush(shard, latencies);
}

void PoolCounters::flush(Shard& shard, const Latencies& latencies) {
  if (shard.samples == 0) return;
  const os::Lock lock(files_mutex_);
  for (const Sample& each : std::span(latencies.for_files).first(std::exchange(shard.samples, 0)))
    each.file->latencies_[each.is_write ? 1 : 0].add(each.latency);
}

void PoolCounters::flush() {
  for (std::uint64_t left = used_shards_; left != 0; left &= left - 1) {
    const auto index = static_cast<std::size_t>(std::countr_zero(left));
    Shard& shard = shards_[index];
    const os::Lock lock(shard.mutex);
    flush(shard, latencies_[index]);
  }
}

IoStats PoolCounters::io_stats() {
  IoStats stats = io_stats_without_latencies();
  for (std::uint64_t left = used_shards_; left != 0; left &= left - 1) {
    const auto index = static_cast<std::size_t>(std::countr_zero(left));
    const os::Lock lock(shards_[index].mutex);
    stats.read_latency += latencies_[index].of_pool[0];
    stats.write_latency += latencies_[index].of_pool[1];
  }
  return stats;
}

IoStats PoolCounters::io_stats_of(const FileCounters& file) {
  flush();
  IoStats stats = file.io_stats_without_latencies();
  const os::Lock lock(files_mutex_);
  stats.read_latency = file.latencies_[0].histogram();
  stats.write_latency = file.latencies_[1].histogram();
  return stats;
}

void FileCounters::Latencies::add(std::chrono::nanoseconds latency) noexcept {
  if (first.back() == unused) {
    *std::ranges::find(first, unused) = latency;
    return;
  }
  if (!rest) rest.reset(new (std::nothrow) LatencyHistogram);
  if (rest) rest->add(latency);
}

LatencyHistogram FileCounters::Latencies::histogram() const {
  LatencyHistogram all = rest ? *rest : LatencyHistogram();
  for (const std::chrono::nanoseconds latency : first) {
    if (latency != unused) all.add(latency);
  }
  return all;
}

}  // namespace pageio::detail
