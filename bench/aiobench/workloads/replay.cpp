// The replay of the blocks that --trace gives.
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

class Replay final : public PoolWorkload {
 public:
  Replay() : PoolWorkload({.name = "trace", .noun = "replays of the trace", .is_listed = false}) {}

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    return share_out_list(config, source.trace);
  }
};

}  // namespace

void register_replay(Workloads& all) { all.push_back(std::make_unique<Replay>()); }

}  // namespace aiobench
