// Scans of --blocks pages that are picked at random: in random order, or in the file's.
#include <algorithm>

#include "aiobench/base/random.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

class SampleScan final : public PoolWorkload {
 public:
  enum class Order : std::uint8_t { shuffled, ascending };

  SampleScan(std::string_view name, std::string_view noun, Order order)
      : PoolWorkload({.name = name,
                      .noun = noun,
                      .parameters = {"blocks", "stop_after"},
                      .shows_look_ahead = true}),
        order_(order) {}

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    return for_each_client(config, [&](std::uint32_t client) {
      const std::uint64_t seed = random_bits(source.seed, client);
      BlockList blocks = sample_blocks(config.blocks, source.pages, seed);
      if (order_ == Order::shuffled) shuffle(blocks, ~seed);
      return blocks;
    });
  }

 private:
  Order order_;
};

}  // namespace

void register_sample(Workloads& all) {
  all.push_back(
      std::make_unique<SampleScan>("random", "unsorted blocks", SampleScan::Order::shuffled));
  all.push_back(
      std::make_unique<SampleScan>("sorted", "sorted blocks", SampleScan::Order::ascending));
}

}  // namespace aiobench
