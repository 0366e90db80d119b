// A workload is one value of --scan. All that differs between workloads is asked of this class.
// docs/internals/developing.md says how to add one.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "aiobench/config/config.hpp"
#include "aiobench/measure/data_file.hpp"
#include "aiobench/measure/measurement.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/workloads/common/access_pattern.hpp"

namespace aiobench {

// What the runner provides for a run. All but the first are in --dir, and may be written.
enum class Storage : std::uint8_t {
  data_file,            // The tool's own or the user's, for reading only.
  empty_scratch_file,   // A new one for each run.
  filled_scratch_file,  // A new one for each run, with the pages that the data file has.
  shared_scratch_file,  // Filled once for many runs, and dropped from the page cache before each.
  scratch_folder,       // The workload makes its own unnamed files there.
};

// The values of --cache that mean something to a workload.
enum class CacheStates : std::uint8_t {
  all,
  only_cold,
  none,  // Its results say cold, and reports leave that out.
};

// What tables and reports show of a run, beside its time.
enum class Measures : std::uint8_t {
  time,
  iops,        // A run is --blocks requests of one block each.
  spill,       // A run sets Measurement::spill.
  operations,  // A run lasts --duration and sets Measurement::intervals. Runs compare by their
               // rate.
};

struct WorkloadTraits {
  std::string_view name;  // In --scan and in results.
  std::string_view noun;  // In sentences and titles, such as "bitmap scans".
  bool is_listed = true;  // False if another flag selects it, and --scan does not.
  Storage storage = Storage::data_file;
  CacheStates cache_states = CacheStates::all;

  // The keys of the parameters that it uses, among those that only some workloads do: dataset,
  // selectivity, blocks and so on.
  std::vector<std::string_view> parameters{};

  Measures measures = Measures::time;
  std::string_view chart_axis{};  // The parameter that charts prefer along the x axis, if any.

  // Whether reports show what look-ahead gains it, for each method by itself.
  bool shows_look_ahead = false;
};

struct RunContext {
  const Config& config;  // Its pool_bytes is set.
  const AccessPattern& pattern;
  DataFile data;  // For Storage::scratch_folder, the path is the folder's.
  pageio::IoOptions io;
  std::uint64_t seed;
  std::uint64_t earlier_runs = 0;  // Of this configuration.

  // Brings the file's pages in the page cache to the state that --cache asks for.
  std::function<void(const PageCache&)> prepare_cache = [](const PageCache& /*cache*/) {};
};

// Each exists once, in the registry, and keeps nothing from one run to the next.
class Workload {
 public:
  explicit Workload(WorkloadTraits own) : traits(std::move(own)) {}
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  // That of its traits, unless the configuration has no need of it.
  [[nodiscard]] virtual Storage storage(const Config& /*config*/) const { return traits.storage; }

  // Whether a run needs scratch space, and so cannot use a user's file.
  [[nodiscard]] bool writes(const Config& config) const {
    return storage(config) != Storage::data_file;
  }

  // Whether any configuration writes. Defaults follow this, so that they stay the same in a sweep.
  [[nodiscard]] bool can_write() const { return traits.storage != Storage::data_file; }
  [[nodiscard]] bool uses(std::string_view parameter) const;

  // Whether it finds its pages through an index, for which PostgreSQL 18 has no stream.
  [[nodiscard]] virtual bool follows_index() const { return false; }

  // Overrides the values that it cannot vary. Throws UsageError at those that it cannot run.
  virtual void constrain(Config& /*config*/) const {}

  // The blocks of each client, if they are known before the clock starts. The runner reuses them
  // while the block size, the clients and the values of `traits.parameters` stay the same.
  [[nodiscard]] virtual std::vector<Visits> visits(const Config& /*config*/,
                                                   const PatternSource& /*source*/) const {
    return {};
  }

  // The size of the pool that a run gets, or 0 if it has none.
  [[nodiscard]] virtual std::uint64_t pool_bytes(const Config& config,
                                                 const AccessPattern& pattern) const = 0;

  // One timed run. It fails if the run cannot start. Later errors are in the measurement.
  [[nodiscard]] virtual pageio::Result<Measurement> run(const RunContext& context) const = 0;

  // The room that its scratch files need.
  [[nodiscard]] virtual std::uint64_t scratch_bytes(const Config& /*config*/,
                                                    std::uint64_t size_bytes) const {
    return size_bytes;
  }

  const WorkloadTraits traits;
};

// The visits of the configuration's workload, with their totals.
AccessPattern make_pattern(const Config& config, const PatternSource& source);

}  // namespace aiobench
