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

  // These concern the next read, which is cut to suit that depth.
  [[nodiscard]] Device& device() const {
    return *misses_[runs_.back().begin].file->target().device;
  }
  [[nodiscard]] std::uint32_t next_units(std::uint32_t depth) const;
  // Its units, or 0 if it skipped a block. Nothing if there is no room.
  std::optional<std::uint32_t> start_next(Batch& batch, std::uint32_t depth);

  [[nodiscard]] SequentialRun& sequential_run() { return sequential_run_; }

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

  [[nodiscard]] std::uint32_t end_of_next(std::uint32_t depth) const;
  [[nodiscard]] std::uint32_t units_of(std::uint32_t begin, std::uint32_t end) const;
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
