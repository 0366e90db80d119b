#include "io/io_counters.hpp"

#include <span>
#include <utility>

namespace pageio::detail {
namespace {

void add_up(IoStats& sum, const IoStats& part) {
  sum.reads += part.reads;
  sum.bytes_read += part.bytes_read;
  sum.writes += part.writes;
  sum.bytes_written += part.bytes_written;
  sum.retries += part.retries;
  sum.pages_offloaded += part.pages_offloaded;
  sum.read_latency += part.read_latency;
  sum.write_latency += part.write_latency;
  sum.syncs += part.syncs;
  sum.failures += part.failures;
  sum.reads_cancelled += part.reads_cancelled;
}

}  // namespace

template <class Totals>
void IoCounters::Record::add_to(Totals& stats) const {
  if (cancelled) {
    ++stats.reads_cancelled;
    return;
  }
  stats.retries += retries;
  stats.failures += failed ? 1 : 0;
  stats.pages_offloaded += pages_offloaded;
  switch (operation) {
    case IoOperation::read:
      ++stats.reads;
      stats.bytes_read += bytes;
      stats.read_latency.add(latency);
      break;
    case IoOperation::write:
      ++stats.writes;
      stats.bytes_written += bytes;
      stats.write_latency.add(latency);
      break;
    case IoOperation::sync: ++stats.syncs; break;
    case IoOperation::resize: break;
  }
}

void IoCounters::count(const Transfer& transfer, std::chrono::nanoseconds latency) {
  const std::uint32_t index = os::thread_shard();
  Shard& shard = shards_[index];
  Collected& collected = collected_[index];
  const os::Lock lock(shard.mutex);
  shard.is_used = true;
  collected.records[shard.record_count++] = {
      .file = transfer.target().totals,
      .latency = latency,
      .bytes = static_cast<std::uint32_t>(transfer.done_bytes()),
      .retries = transfer.retries(),
      .pages_offloaded = transfer.offloaded() ? transfer.wanted_count() : 0,
      .operation = transfer.operation(),
      .failed = transfer.failed(),
      .cancelled = transfer.io_error() == IoError::cancelled()};
  if (shard.record_count == collected.records.size()) flush(shard, collected);
}

void IoCounters::flush(Shard& shard, Collected& collected) {
  const auto records = std::span(collected.records).first(std::exchange(shard.record_count, 0));
  for (const Record& record : records) record.add_to(collected.totals);
  for (auto next = records.begin(); next != records.end();) {
    FileIoTotals* file = next->file;
    if (file == nullptr) {
      ++next;
      continue;
    }
    const os::Lock lock(mutex_of(*file));
    for (; next != records.end() && next->file == file; ++next) next->add_to(*file);
  }
}

void IoCounters::flush() {
  for (std::uint32_t index = 0; index < os::shard_count; ++index) {
    Shard& shard = shards_[index];
    const os::Lock lock(shard.mutex);
    flush(shard, collected_[index]);
  }
}

IoStats IoCounters::of_all_files() {
  IoStats sum;
  for (std::uint32_t index = 0; index < os::shard_count; ++index) {
    Shard& shard = shards_[index];
    const os::Lock lock(shard.mutex);
    if (!shard.is_used) continue;
    flush(shard, collected_[index]);
    add_up(sum, collected_[index].totals);
  }
  return sum;
}

IoStats IoCounters::of_file(const FileIoTotals& file) {
  flush();
  const os::Lock lock(mutex_of(file));
  return file.stats();
}

}  // namespace pageio::detail
