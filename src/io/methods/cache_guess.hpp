// Guesses whether a file's reads are missing the kernel's page cache.
//
// Advice, workers and reading through gaps all pay when they are, and cost when they are not. A
// read that was advised hits by the time it runs, so completions cannot tell: some reads are probed
// before they start. One miss outweighs many hits, because it costs a hundred times more.
#pragma once

#include <pageio/io_method.hpp>

#include <array>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::detail {

// Thread-safe. Races and files that share an entry only blur the guess.
class CacheGuess {
 public:
  // Counts a buffered read that is about to start, and says whether to expect a miss.
  bool expect_miss(const IoRequest& read);

  void note_miss(const IoFile& file);

  [[nodiscard]] bool reads_reach_device(const IoFile& file) const {
    return file.direct || entry(file).cold_reads_left.load(std::memory_order_relaxed) > 0;
  }

 private:
  struct Entry {
    os::Atomic<std::uint32_t> cold_reads_left{0};
    os::Atomic<std::uint32_t> reads{0};
  };

  Entry& entry(const IoFile& file) { return entries_[file.id % entries_.size()]; }
  [[nodiscard]] const Entry& entry(const IoFile& file) const {
    return entries_[file.id % entries_.size()];
  }

  std::array<Entry, 1024> entries_;
};

}  // namespace pageio::detail
