// The base of the workloads that go through a buffer pool.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "aiobench/workloads/common/client.hpp"
#include "aiobench/workloads/common/rig.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {

// By default, each client streams its visits on a thread of its own.
class PoolWorkload : public Workload {
 public:
  using Workload::Workload;

  // Unless --pool is given, a reader's holds all that it visits, and a writer's must evict.
  [[nodiscard]] std::uint64_t pool_bytes(const Config& config,
                                         const AccessPattern& pattern) const override;

  // Opens a new pool, prepares the page cache, and calls `measure`.
  [[nodiscard]] pageio::Result<Measurement> run(const RunContext& context) const final;

  // Runs a thread for each client, and then a checkpoint if the workload writes. Calls
  // `before_timing` last thing before the clock starts.
  [[nodiscard]] virtual Measurement measure(const Rig& rig, const Config& config,
                                            const AccessPattern& pattern,
                                            const std::function<void()>& before_timing) const;

 protected:
  using Clients = std::vector<std::unique_ptr<Client>>;
  enum class Ending : std::uint8_t { none, checkpoint };

  // The part of `measure` that follows the making of the clients.
  [[nodiscard]] static Measurement time_clients(const Rig& rig, Clients untimed, Ending ending,
                                                const std::function<void()>& before_timing);

 private:
  // The arguments outlive the client.
  [[nodiscard]] virtual std::unique_ptr<Client> make_client(const pageio::File& file,
                                                            const Config& config,
                                                            const Visits& visits) const;
};

// One run in a pool that the caller has opened. Throws std::bad_cast unless the configuration's
// workload is a PoolWorkload.
Measurement measure(const Rig& rig, const Config& config, const AccessPattern& pattern);

}  // namespace aiobench
