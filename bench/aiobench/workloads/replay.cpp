// The replay of the blocks that --trace gives: of its reads alone, or with its writes.
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

class Replay : public PoolWorkload {
 public:
  using PoolWorkload::PoolWorkload;

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const final {
    return share_out_list(config, source.trace);
  }
};

class ReplayClient final : public ScanClient {
 public:
  // `is_write` is for its first visit.
  ReplayClient(const pageio::File& file, const Config& config, const Visits& visits,
               std::vector<bool>::const_iterator is_write)
      : ScanClient(file, config, visits), is_write_(is_write) {}

 private:
  void consume(pageio::Pin pin) override {
    if (*is_write_++) {
      change(std::move(pin));
    } else {
      // A checksum in the first word would depend on when the page was last read.
      const pageio::ReadGuard page = std::move(pin).read();
      visit(page.bytes());
      digest -= word_at(page.bytes(), 0);
    }
  }

  std::vector<bool>::const_iterator is_write_;
};

class ReplayWithWrites final : public Replay {
 public:
  using Replay::Replay;

  void constrain(Config& config) const override { config.ordered = true; }

  [[nodiscard]] Measurement measure(const Rig& rig, const Config& config,
                                    const AccessPattern& pattern,
                                    const std::function<void()>& before_timing) const override {
    Clients clients;
    auto is_write = pattern.writes.begin();
    for (const Visits& share : pattern.clients) {
      clients.push_back(std::make_unique<ReplayClient>(rig.file, config, share, is_write));
      is_write += std::ssize(std::get<BlockList>(share));
    }
    return time_clients(rig, std::move(clients), Ending::checkpoint, before_timing);
  }
};

}  // namespace

void register_replay(Workloads& all) {
  all.push_back(std::make_unique<Replay>(
      WorkloadTraits{.name = "trace", .noun = "replays of the trace", .is_listed = false}));
  all.push_back(std::make_unique<ReplayWithWrites>(
      WorkloadTraits{.name = "trace-writes",
                     .noun = "replays of the trace with its writes",
                     .is_listed = false,
                     .storage = Storage::filled_scratch_file}));
}

}  // namespace aiobench
