// Guesses whether a file's reads are missing the kernel's page cache.
//
// Advice, workers and reading through gaps all pay when they are, and cost when they are not. A
// read that was advised hits by the time it runs, so completions cannot tell: some reads are probed
// before they start. One miss outweighs many hits, because it costs a hundred times more.
#pragma once

#include <pageio/io_method.hpp>

#include <array>
#include <cstdint>

#include "os/memory.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe. Each thread has its own guess, or the scans of one file would all write to one cache
// line. Races, and threads or files that share an entry, only blur it.
class CacheGuess {
 public:
  // Counts a buffered read that is about to start, and says whether to expect a miss.
  bool expect_miss(const IoRequest& read);

  void note_miss(const IoFile& file);

  // The same for demand reads. They get no advice, so a probe only says whether they had to wait.
  bool should_probe_demand(const IoFile& file);
  void note_demand_miss(const IoFile& file);

  [[nodiscard]] bool reads_reach_device(const IoFile& file) const {
    return file.direct || entry(file).cold_reads_left.load(std::memory_order_relaxed) > 0;
  }

 private:
  struct Entry {
    os::Atomic<std::uint32_t> cold_reads_left{0};
    os::Atomic<std::uint32_t> reads{0};
    os::Atomic<std::int32_t> demand_probes_left{0};  // Below 0, the reads until the next probe.
  };

  static constexpr std::uint32_t entries_per_shard = 512;

  [[nodiscard]] Entry& entry(const IoFile& file) const {
    return entries_[os::thread_shard()][file.id % entries_per_shard];
  }

  os::ZeroedArray<std::array<Entry, entries_per_shard>> entries_{os::shard_count};
};

}  // namespace pageio::detail
