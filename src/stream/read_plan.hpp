// Turns a stretch of the window into as few reads as it can.
//
// It sorts the missing blocks, so neighbours merge whether they ascend, descend or are interleaved
// with others. The reads start in the order in which the consumer will need them.
#pragma once

#include <cstdint>
#include <vector>

#include "io/batch.hpp"
#include "pool/merge_rule.hpp"
#include "pool/pool.hpp"
#include "stream/source.hpp"
#include "stream/window.hpp"

namespace pageio::detail {

class ReadPlan {
 public:
  // `capacity` bounds the length of a stretch.
  ReadPlan(Pool& pool, Window& window, std::uint32_t capacity, const Source& source);

  [[nodiscard]] bool empty() const { return runs_.empty(); }

  // The earliest entry that has yet to be started.
  [[nodiscard]] Position first_needed() const { return runs_.back().first_needed; }

  // Plans the entries from `first` up to `end`. The plan must be empty.
  void make(Position first, Position end, MergeLimits limits);

  enum class Progress : std::uint8_t { started_a_read, skipped_a_block, no_room };
  Progress start_next(Batch& batch);

  // The entries that were not started are left to be read on demand.
  void clear();

 private:
  struct Miss {
    OpenFile* file;
    BlockNumber block;
    Position position;
  };

  // Misses that one request can read.
  struct Run {
    std::uint32_t begin;
    std::uint32_t end;
    Position first_needed;
  };

  void find_misses(Position first, Position end);
  void form_runs(MergeLimits limits);
  void order_runs(Position first, Position end);
  [[nodiscard]] Run run_of(std::uint32_t begin, std::uint32_t end) const;

  Pool& pool_;
  Window& window_;
  std::vector<Miss> misses_;      // By file and block.
  std::vector<Run> runs_;         // The next to start is last.
  std::vector<Run> by_position_;  // Room for `order_runs`.
  SequentialRun sequential_run_;
};

}  // namespace pageio::detail
