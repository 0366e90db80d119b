#include "aiobench/study/estimate.hpp"

#include "aiobench/os/scratch_file.hpp"
#include "aiobench/workloads/common/rig.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

constexpr std::uint64_t probe_bytes = std::uint64_t{16} << 20;
constexpr double set_up_seconds = 0.01;  // Of each run.

}  // namespace

Estimator::Estimator(const Experiment& experiment) {
  const ScratchFile scratch(experiment.directory);
  const DataFile data{.path = scratch.path(), .bytes = probe_bytes};
  const auto seconds_for_each = [&](std::string_view workload, std::uint64_t bytes,
                                    std::uint32_t depth, std::uint32_t count) {
    Config config{.method = pageio::Method::automatic,
                  .workload = workload_named(workload),
                  .io_concurrency = depth,
                  .block_bytes = bytes,
                  .direct = true,
                  .blocks = count};
    const AccessPattern none;
    config.pool_bytes = config.workload->pool_bytes(config, none);
    const RunContext context{config, none, data, io_options(config, experiment.worker_path),
                             /*seed=*/count};
    auto run = config.workload->run(context);
    config.direct = false;
    if (!run) run = config.workload->run(context);
    if (!run.value().errors.empty()) {
      fail("{}: cannot measure: {}", experiment.directory.string(),
           run->errors[0].code().message());
    }
    return run->wall.count() / count;
  };
  constexpr std::uint32_t large = pageio::max_page_bytes;
  costs_.seconds_per_byte_written =
      seconds_for_each("seqwrite", large, 16, probe_bytes / large) / large;
  costs_.seconds_per_byte_read =
      seconds_for_each("seqread", large, 16, probe_bytes / large) / large;
  costs_.lone_request_seconds = seconds_for_each("randread", 8192, 1, 128);
  costs_.queued_request_seconds = seconds_for_each("randread", 8192, 64, 1024);
}

Seconds Estimator::time_for(std::span<const Config> configs, std::uint64_t size_bytes) const {
  double total = 0;
  for (const Config& config : configs) {
    total += set_up_seconds +
             config.workload->estimate_seconds(config, static_cast<double>(size_bytes), costs_);
  }
  return Seconds(total);
}

std::uint64_t Estimator::size_to_fit(std::span<const Config> configs, std::uint64_t size_bytes,
                                     Seconds limit) const {
  while (size_bytes > probe_bytes && time_for(configs, size_bytes) > limit) size_bytes /= 2;
  return size_bytes;
}

}  // namespace aiobench
