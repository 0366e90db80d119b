#include "io/methods/cache_guess.hpp"

#include "os/page_cache.hpp"

namespace pageio::detail {
namespace {

constexpr std::uint32_t cold_reads_after_miss = 256;
constexpr std::uint32_t reads_between_probes = 32;

}  // namespace

bool CacheGuess::expect_miss(const IoRequest& read) {
  Entry& file = entry(read.file);
  const std::uint32_t left = file.cold_reads_left.load(std::memory_order_relaxed);
  if (left > 0) file.cold_reads_left.store(left - 1, std::memory_order_relaxed);
  if (left > reads_between_probes) return true;

  // A cold spell does not end before each of its last reads has been probed.
  const std::uint32_t reads = file.reads.load(std::memory_order_relaxed);
  file.reads.store(reads + 1, std::memory_order_relaxed);
  if (left == 0 && reads % reads_between_probes != 0) return false;
  if (os::is_cached(read.file.descriptor, read.offset)) return false;
  note_miss(read.file);
  return true;
}

void CacheGuess::note_miss(const IoFile& file) {
  entry(file).cold_reads_left.store(cold_reads_after_miss, std::memory_order_relaxed);
}

bool CacheGuess::should_probe_demand(const IoFile& file) {
  os::Atomic<std::int32_t>& probes = entry(file).demand_probes_left;
  const std::int32_t left = probes.load(std::memory_order_relaxed);
  const std::int32_t next =
      left == 0 ? -std::int32_t{reads_between_probes} : left + (left < 0 ? 1 : -1);
  probes.store(next, std::memory_order_relaxed);
  return left >= 0;
}

void CacheGuess::note_demand_miss(const IoFile& file) {
  entry(file).demand_probes_left.store(cold_reads_after_miss, std::memory_order_relaxed);
}

}  // namespace pageio::detail
