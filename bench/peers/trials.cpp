#include "peers/trials.hpp"

#include <algorithm>
#include <numeric>

#include "aiobench/base/logger.hpp"
#include "aiobench/base/random.hpp"
#include "aiobench/measure/measurement.hpp"
#include "aiobench/os/interrupt.hpp"

namespace peers {

Cost cost_of(const std::function<void()>& work, double operations) {
  aiobench::Measurement run;
  aiobench::time_on_this_thread(run, work);
  return Cost::of(run.wall, run.cpu, operations);
}

Costs Costs::of(std::vector<Cost> rounds) {
  const auto median = [&](double Cost::* part) {
    std::vector<Cost> sorted = rounds;
    std::ranges::sort(sorted, {}, part);
    return sorted[sorted.size() / 2].*part;
  };
  return {{median(&Cost::wall_ns), median(&Cost::cpu_ns)}, std::move(rounds)};
}

// Every other round goes backwards, and then there is a new order. So nobody always follows the
// same contender, and inherits what it left in some cache.
void take_turns(std::size_t count, unsigned rounds, const std::string& title,
                const std::function<void(std::size_t index, unsigned round)>& run) {
  const aiobench::Logger logger;
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (unsigned round = 0; round < rounds; ++round) {
    logger.progress(fmt::format("round {}/{}: {}", round + 1, rounds, title));
    for (const std::size_t index : order) {
      aiobench::check_interrupted();
      run(index, round);
    }
    std::ranges::reverse(order);
    if (round % 2 == 1) aiobench::shuffle(order, round);
  }
  logger.progress({});
}

std::vector<Costs> costs_of(std::span<const Trial> trials, unsigned rounds,
                            const std::string& title) {
  std::vector<std::vector<Cost>> timings(trials.size());
  take_turns(trials.size(), rounds, title, [&](std::size_t index, unsigned round) {
    // Nobody repeats another's blocks, which some cache might still hold.
    timings[index].push_back(trials[index](
        aiobench::random_bits(std::hash<std::string>()(title), (round * trials.size()) + index)));
  });
  std::vector<Costs> costs(trials.size());
  std::ranges::transform(timings, costs.begin(), Costs::of);
  return costs;
}

}  // namespace peers
