#include "aiobench/runner.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "aiobench/errors.hpp"
#include "aiobench/page_cache.hpp"
#include "aiobench/scratch_file.hpp"
#include "aiobench/settings.hpp"
#include "aiobench/trace.hpp"

namespace aiobench {
namespace {

using Status = Outcome::Status;

// Whether an error means that this machine cannot run a configuration, and not that data is bad.
bool is_reason_to_skip(const pageio::Error& error) {
  return error.code() == pageio::Errc::method_unavailable ||
         error.code() == pageio::Errc::direct_io_unsupported ||
         error.code() == pageio::Errc::out_of_memory;
}

// All that a block list depends on.
auto workload_key(const Config& config) {
  return std::tuple(config.block_bytes, config.scan, config.dataset, config.selectivity,
                    config.clients);
}

class Runner {
 public:
  Runner(const Plan& plan, Console& console) : plan_(plan), console_(console) {}

  std::vector<Outcome> run() {
    if (!plan_.trace.empty()) trace_ = read_trace(plan_.trace);
    std::vector<Outcome> outcomes;
    for (const Config& config : plan_.configs) {
      // Neighbours mostly share a file, and locating a user's opens it.
      const bool same = !outcomes.empty() && outcomes.back().config.checksum == config.checksum &&
                        outcomes.back().config.block_bytes == config.block_bytes &&
                        writes(outcomes.back().config) == writes(config);
      const DataFile data = same ? outcomes.back().data : locate_data_file(plan_, config);
      if (!same) check_trace_fits(data, config);
      outcomes.push_back({.config = config, .data = data});
    }
    make_data_files(plan_, console_);

    const std::size_t total = outcomes.size() * plan_.runs;
    for (std::size_t turn = 0; turn < total; ++turn) {
      Outcome& outcome = outcomes[turn % outcomes.size()];
      if (outcome.status != Status::ok) continue;
      console_.progress(
          fmt::format("[{}/{}] {} scan, {}, {}", turn + 1, total, label_of("scan", outcome.config),
                      label_of("cache", outcome.config), label_of("method", outcome.config)));
      run_once(outcome);
    }
    for (Outcome& outcome : outcomes) std::ranges::sort(outcome.runs, {}, &Measurement::wall);
    return outcomes;
  }

 private:
  void check_trace_fits(const DataFile& data, const Config& config) const {
    const std::uint64_t pages = data.bytes / config.block_bytes;
    const auto beyond = std::ranges::find_if(trace_, [&](auto block) { return block >= pages; });
    if (beyond == trace_.end()) return;
    fail("{}: block {} is past the end of {}, which has {} whole pages", plan_.trace.string(),
         *beyond, data.path.string(), pages);
  }

  // Keeps only the latest, so that memory does not grow with the sweep.
  const Workload& workload_for(const Outcome& outcome) {
    const Config& config = outcome.config;
    if (std::exchange(workload_key_, workload_key(config)) != workload_key(config)) {
      workload_ = {};
      workload_ =
          make_workload(config, outcome.data.bytes / config.block_bytes, plan_.seed, trace_);
    }
    return workload_;
  }

  void run_once(Outcome& outcome) {
    const Workload& workload = workload_for(outcome);
    Config config = outcome.config;
    outcome.pool_bytes = config.pool_bytes.value_or(default_pool_bytes(config, workload));
    config.pool_bytes = outcome.pool_bytes;
    DataFile data = outcome.data;
    std::optional<ScratchFile> scratch;
    if (writes(config)) {
      data.path = scratch.emplace(outcome.data.path).path();
      if (config.scan == Scan::update) fill_scratch_file(data, config, console_);
      loaded_.clear();
    }
    const pageio::Result<Rig> rig = Rig::open(config, data, plan_.worker_path);
    if (!rig) {
      const bool skip = is_reason_to_skip(rig.error());
      outcome.status = skip ? Status::skipped : Status::failed;
      outcome.reason = rig.error().message();
      console_.say((skip ? "skipped: " : "") + outcome.reason);
      return;
    }

    const PageCache cache(data.path);
    prepare(cache, config.cache, data);
    std::optional<double> resident;
    Measurement run = measure(*rig, config, workload, [&] { resident = cache.resident_share(); });
    run.resident_before = resident;
    if (!config.direct && config.scan != Scan::load)
      check_residency(config.cache, resident, outcome.data);
    if (config.cache == Cache::warm && run.misses > 0 && !outcome.config.pool_bytes && !scratch) {
      console_.warn(
          "warm runs are not warm: a quarter of the memory does not hold the scan; raise --pool or "
          "lower --size");
    }
    report_errors(outcome, std::exchange(run.errors, {}));
    outcome.runs.push_back(std::move(run));
  }

  void prepare(const PageCache& cache, Cache state, const DataFile& data) {
    if (state == Cache::cold) {
      cache.evict();
      loaded_.clear();
    } else if (state == Cache::os && (loaded_ != data.path || cache.resident_share() < 1.0)) {
      // Pages are cached in larger or smaller folios by the way that they were read, which changes
      // the cost of copying them. So every method gets them as one plain pass leaves them.
      if (data.is_ours) cache.evict();
      cache.load();
      loaded_ = data.path;
    }
  }

  void check_residency(Cache state, std::optional<double> resident, const DataFile& data) {
    if (state != Cache::cold && state != Cache::os) return;
    const std::string path = data.path;
    if (!resident) {
      console_.warn(fmt::format(
          "{}: cannot measure whether it is in the page cache, which the kernel tells only those "
          "who own a file or may write it",
          path));
    } else if (state == Cache::cold && *resident > residency_tolerance) {
      console_.warn(fmt::format(
          "{}: cold runs are not cold: {:.0f}% of it stayed in the page cache (is it on tmpfs, or "
          "in use by another program?)",
          path, 100 * *resident));
    } else if (state == Cache::os && *resident < 1 - residency_tolerance) {
      console_.warn(fmt::format("{}: the page cache does not keep all of it for os runs", path));
    }
  }

  void report_errors(Outcome& outcome, std::vector<pageio::Error> errors) {
    const DataFile& data = outcome.data;
    const std::uint64_t page_bytes = outcome.config.block_bytes;
    if (const std::uint64_t rest = data.bytes % page_bytes; rest != 0) {
      errors.emplace_back(
          pageio::Errc::partial_page,
          pageio::Error::Context{
              .path = data.path,
              .block = data.bytes / page_bytes,
              .detail = fmt::format("the last page is incomplete: it has {} of {} bytes", rest,
                                    page_bytes)});
    }
    if (errors.empty()) return;
    std::ranges::sort(errors, {}, &pageio::Error::block);
    for (const pageio::Error& error : errors) console_.say(error.message());
    outcome.status = Status::failed;
    outcome.reason = errors.front().message();
    if (data.is_ours && !writes(outcome.config) &&
        errors.front().code() == pageio::Errc::corrupt_page) {
      console_.say(fmt::format("delete {} to have it made again", data.path.string()));
    }
  }

  const Plan& plan_;
  Console& console_;
  BlockList trace_;
  std::optional<decltype(workload_key(Config()))> workload_key_;
  Workload workload_;
  std::filesystem::path loaded_;
};

}  // namespace

std::vector<Outcome> run_plan(const Plan& plan, Console& console) {
  return Runner(plan, console).run();
}

}  // namespace aiobench
