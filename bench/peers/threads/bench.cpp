#include "peers/threads/bench.hpp"

#include <algorithm>
#include <exception>

#include "aiobench/measure/timing.hpp"

namespace peers {
namespace {

using aiobench::Seconds;

struct Outcome {
  std::uint64_t operations = 0;
  std::chrono::steady_clock::time_point end{};
  std::exception_ptr failure{};
};

Seconds cpu_time_with_workers(const pageio::BufferPool* pool) {
  const Seconds workers = pool != nullptr ? pool->stats().workers.cpu_time : Seconds();
  return aiobench::cpu_time(CLOCK_PROCESS_CPUTIME_ID) + workers;
}

}  // namespace

Cost Bench::time(unsigned threads, const pageio::BufferPool* pool, std::uint64_t seed,
                 const Batch& run_batch) const {
  using std::chrono::steady_clock;
  std::vector<Outcome> outcomes(threads);
  steady_clock::time_point start;
  Seconds cpu_before{};
  const auto start_clocks = [&] {
    cpu_before = cpu_time_with_workers(pool);
    start = steady_clock::now();
  };
  aiobench::run_together(threads, start_clocks, [&](std::size_t index, const auto& meet) {
    Lane lane{index, aiobench::RandomSequence(aiobench::random_bits(seed, index))};
    Outcome outcome;
    meet();
    try {
      do {
        run_batch(lane);
        outcome.end = steady_clock::now();
      } while (outcome.end - start < settings.duration);
    } catch (...) {
      outcome.failure = std::current_exception();
    }
    outcome.operations = lane.calls;
    outcomes[index] = outcome;
  });
  const Seconds cpu = cpu_time_with_workers(pool) - cpu_before;

  double operations = 0;
  for (const Outcome& outcome : outcomes) {
    if (outcome.failure) std::rethrow_exception(outcome.failure);
    operations += static_cast<double>(outcome.operations);
  }
  const Seconds wall = std::ranges::max(outcomes, {}, &Outcome::end).end - start;
  return Cost::of(wall, cpu, operations);
}

}  // namespace peers
