// A sequential scan: every page, in order.
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

class SeqScan final : public PoolWorkload {
 public:
  SeqScan() : PoolWorkload({.name = "seq", .noun = "sequential scans"}) {}

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    return share_out_file(config, source.pages);
  }
};

}  // namespace

void register_seq(Workloads& all) { all.push_back(std::make_unique<SeqScan>()); }

}  // namespace aiobench
