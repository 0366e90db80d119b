#include "peers/trials.hpp"

#include <algorithm>

#include "aiobench/base/random.hpp"
#include "aiobench/measure/measurement.hpp"

namespace peers {

Cost cost_of(const std::function<void()>& work, double operations) {
  aiobench::Measurement run;
  aiobench::time_on_this_thread(run, work);
  return Cost::of(run.wall, run.cpu, operations);
}

Cost median_of(std::vector<Cost> costs) {
  const auto median = [&](double Cost::* part) {
    std::ranges::sort(costs, {}, part);
    return costs[costs.size() / 2].*part;
  };
  return {median(&Cost::wall_ns), median(&Cost::cpu_ns)};
}

std::vector<Cost> medians_of(std::span<const Trial> trials, unsigned rounds,
                             const std::string& title, const aiobench::Logger& logger) {
  std::vector<std::vector<Cost>> timings(trials.size());
  for (unsigned round = 0; round < rounds; ++round) {
    logger.progress(fmt::format("round {}/{}: {}", round + 1, rounds, title));
    for (std::size_t turn = 0; turn < trials.size(); ++turn) {
      // Every other round goes backwards, so that nobody always follows the same contender.
      const std::size_t index = round % 2 == 0 ? turn : trials.size() - 1 - turn;
      // Nobody repeats another's blocks, which some cache might still hold.
      timings[index].push_back(trials[index](
          aiobench::random_bits(std::hash<std::string>()(title), (round * trials.size()) + index)));
    }
  }
  logger.progress({});
  std::vector<Cost> costs(trials.size());
  std::ranges::transform(timings, costs.begin(), median_of);
  return costs;
}

}  // namespace peers
