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

double median_of(std::vector<Cost> costs, double Cost::* part) {
  std::ranges::sort(costs, {}, part);
  return costs[costs.size() / 2].*part;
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
  return {1e9 * wall.count() / operations, 1e9 * cpu.count() / operations};
}

std::vector<Cost> Bench::medians(const std::string& title, std::span<const Trial> trials) const {
  std::vector<std::vector<Cost>> rounds(trials.size());
  for (unsigned round = 0; round < settings.rounds; ++round) {
    logger.progress(fmt::format("round {}/{}: {}", round + 1, settings.rounds, title));
    for (std::size_t turn = 0; turn < trials.size(); ++turn) {
      // Every other round goes backwards, so that nobody always follows the same contender.
      const std::size_t index = round % 2 == 0 ? turn : trials.size() - 1 - turn;
      // Nobody repeats another's blocks, which some cache might still hold.
      rounds[index].push_back(trials[index](
          aiobench::random_bits(std::hash<std::string>()(title), (round * trials.size()) + index)));
    }
  }
  logger.progress({});
  std::vector<Cost> costs;
  costs.reserve(rounds.size());
  for (const std::vector<Cost>& each : rounds)
    costs.push_back({median_of(each, &Cost::wall_ns), median_of(each, &Cost::cpu_ns)});
  return costs;
}

}  // namespace peers
