// Times threads that repeat one operation. Every timing lasts equally long, so that the whole
// comparison takes no longer on a slow disk.
#pragma once

#include <pageio/pageio.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "aiobench/base/logger.hpp"
#include "aiobench/base/random.hpp"
#include "peers/threads/comparison.hpp"
#include "peers/trials.hpp"

namespace peers {

// What one thread has while the clock runs.
struct Lane {
  std::size_t index;
  aiobench::RandomSequence random;
  std::uint64_t calls = 0;  // The operations before this one.
  std::uint64_t word = 0;   // The operations' results go here, so that none is optimised away.
};

class Bench {
 public:
  // Both must outlive it.
  Bench(const ThreadSettings& own_settings, aiobench::Logger& own_logger)
      : settings(own_settings), logger(own_logger) {}

  // Calls `operation(lane)` on each thread, and reads the clock after every `batch` calls. The
  // operation is inlined into the loop. `pool` is null if it uses none.
  template <class Operation>
  [[nodiscard]] Trial trial(unsigned threads, unsigned batch, const pageio::BufferPool* pool,
                            Operation operation) const {
    const Batch run_batch = [=](Lane& lane) {
      Lane local = lane;  // Nothing else can point to these copies, so they stay in registers.
      const Operation operate = operation;
      for (unsigned left = batch; left > 0; --left, ++local.calls) operate(local);
      lane = local;
    };
    return [=, this](std::uint64_t seed) { return time(threads, pool, seed, run_batch); };
  }

  [[nodiscard]] std::vector<Costs> costs(const std::string& title,
                                         std::span<const Trial> trials) const {
    return costs_of(trials, settings.rounds, title);
  }

  const ThreadSettings& settings;
  aiobench::Logger& logger;

 private:
  using Batch = std::function<void(Lane&)>;

  [[nodiscard]] Cost time(unsigned threads, const pageio::BufferPool* pool, std::uint64_t seed,
                          const Batch& run_batch) const;
};

}  // namespace peers
