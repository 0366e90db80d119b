#include "aiobench/run/runner.hpp"

#include <algorithm>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/workloads/raw.hpp"
#include "aiobench/workloads/spill.hpp"

namespace aiobench {
namespace {

using Status = Outcome::Status;

// Whether an error means that this machine cannot run a configuration, and not that data is bad.
bool is_reason_to_skip(const pageio::Error& error) {
  return error.code() == pageio::Errc::method_unavailable ||
         error.code() == pageio::Errc::direct_io_unsupported ||
         error.code() == pageio::Errc::out_of_memory;
}

// The values of these settings.
std::string key_of(const Config& config, std::initializer_list<std::string_view> settings) {
  std::string key;
  for (const std::string_view setting : settings) key += label_of(setting, config) + ' ';
  return key;
}

}  // namespace

Runner::Runner(const Plan& plan, Console& console) : plan_(plan), console_(console) {
  if (plan.trace.empty()) return;
  trace_ = read_trace(plan.trace);
  if (trace_.skipped == 0) return;
  console.say(fmt::format("{}: replaying {} reads, and skipping {} other operations",
                          plan.trace.string(), trace_.extents.size(), trace_.skipped));
}

std::vector<Outcome> Runner::prepare(std::span<const Config> configs) const {
  std::vector<Outcome> outcomes;
  for (const Config& config : configs) {
    // Neighbours mostly share a file, and locating a user's opens it.
    const bool same = !outcomes.empty() && outcomes.back().config.checksum == config.checksum &&
                      outcomes.back().config.block_bytes == config.block_bytes &&
                      writes(outcomes.back().config) == writes(config);
    const DataFile data = same ? outcomes.back().data : locate_data_file(plan_, config);
    outcomes.push_back({.config = config, .data = data});
    if (same || config.scan != Scan::trace) continue;
    const std::uint64_t pages = data.bytes / config.block_bytes;
    if (const auto last = std::ranges::max(trace_.blocks(config.block_bytes)); last >= pages) {
      fail("{}: block {} is past the end of {}, which has {} whole pages{}", plan_.trace.string(),
           last, data.path.string(), pages, data.is_ours ? ": raise --size" : "");
    }
  }
  return outcomes;
}

// Keeps only the latest, so that memory does not grow with the sweep.
const Workload& Runner::workload_for(const Outcome& outcome) {
  const Config& config = outcome.config;
  const std::string key = key_of(config, {"block_size", "scan", "dataset", "clients", "blocks"}) +
                          fmt::format("{}", config.selectivity);
  if (std::exchange(workload_key_, key) != key) {
    workload_ = {};
    workload_ = make_workload(config, outcome.data.bytes / config.block_bytes, plan_.seed,
                              trace_.blocks(config.block_bytes));
  }
  return workload_;
}

// One at a time. Runs share it unless they change it in a way that matters to them.
DataFile Runner::filled_scratch_file(const Config& config, DataFile data) {
  std::string key = is_raw(config) ? fmt::format("raw {}", data.bytes)
                                   : key_of(config, {"block_size", "checksum"});
  if (config.scan == Scan::load || config.scan == Scan::update) key.clear();
  const bool is_new = std::exchange(scratch_key_, key) != key || key.empty();
  if (is_new || !scratch_) scratch_.emplace(data.path);
  data.path = scratch_->path();
  if (is_new) {
    loaded_.clear();
    if (config.scan != Scan::load) fill_scratch_file(data, config, console_);
  }
  return data;
}

Json Runner::run_once(Outcome& outcome) {
  Config config = outcome.config;
  const std::uint64_t enough = default_pool_bytes(config, workload_for(outcome));
  outcome.pool_bytes =
      spills(config) || is_raw(config) ? enough : config.pool_bytes.value_or(enough);
  config.pool_bytes = outcome.pool_bytes;
  pageio::Result<Measurement> run = measure_scan(outcome, config);
  if (!run) {
    const bool skip = is_reason_to_skip(run.error());
    outcome.status = skip ? Status::skipped : Status::failed;
    outcome.reason = run.error().message();
    // A scratch file's path would mean nothing to a reader.
    if (scratch_ && outcome.reason.starts_with(scratch_->path().native() + ':')) {
      outcome.reason.replace(0, scratch_->path().native().size(), outcome.data.path);
    }
    console_.say((skip ? "skipped: " : "") + outcome.reason);
    return {};
  }
  report_errors(outcome, std::move(run->errors));
  if (!outcome.can_run()) return {};
  check_residency(outcome, run->resident_before);
  if (config.cache == Cache::warm && run->misses > 0 && !outcome.config.pool_bytes &&
      !writes(config)) {
    console_.warn(
        "warm runs are not warm: a quarter of the memory does not hold the scan; raise --pool or "
        "lower --size");
  }
  run->method = effective_method(io_options(config, plan_.worker_path));
  Json figures = figures_of(*run);
  outcome.add_run(figures);
  return figures;
}

pageio::Result<Measurement> Runner::measure_scan(const Outcome& outcome, const Config& config) {
  const pageio::IoOptions io = io_options(config, plan_.worker_path);
  if (spills(config)) {
    scratch_.reset();
    scratch_key_.clear();
    return measure_spill(config, outcome.data, io, plan_.seed);
  }
  const bool on_scratch = writes(config) || plan_.unnamed_data;
  const DataFile data = on_scratch ? filled_scratch_file(config, outcome.data) : outcome.data;
  const PageCache cache(data.path);
  if (is_raw(config)) {
    cache.evict();
    return measure_raw(config, data, io, plan_.seed + outcome.runs.size());
  }
  const pageio::Result<Rig> rig = Rig::open(config, data, io);
  if (!rig) return rig.error();
  prepare_cache(cache, config.cache, data);
  std::optional<double> resident;
  Measurement run = measure(*rig, config, workload_, [&] { resident = cache.resident_share(); });
  run.resident_before = resident;
  return run;
}

void Runner::prepare_cache(const PageCache& cache, Cache state, const DataFile& data) {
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

void Runner::check_residency(const Outcome& outcome, std::optional<double> resident) {
  const Cache state = outcome.config.cache;
  if (outcome.config.direct || outcome.config.scan == Scan::load || is_raw(outcome.config)) return;
  if (state != Cache::cold && state != Cache::os) return;
  const std::string path = outcome.data.path;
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

void Runner::report_errors(Outcome& outcome, std::vector<pageio::Error> errors) {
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
  if (data.is_ours && !writes(outcome.config) && !plan_.unnamed_data &&
      errors.front().code() == pageio::Errc::corrupt_page) {
    console_.say(fmt::format("delete {} to have it made again", data.path.string()));
  }
}

std::string describe_run(const Config& config) {
  return fmt::format("{}, {}, {}", label_of("scan", config), label_of("cache", config),
                     contender(config));
}

std::vector<Outcome> run_plan(const Plan& plan, Console& console) {
  Runner runner(plan, console);
  std::vector<Outcome> outcomes = runner.prepare(plan.configs);
  make_data_files(plan, console);
  const std::size_t total = outcomes.size() * plan.runs;
  for (std::size_t turn = 0; turn < total; ++turn) {
    Outcome& outcome = outcomes[turn % outcomes.size()];
    if (!outcome.can_run()) continue;
    console.progress(fmt::format("[{}/{}] {}", turn + 1, total, describe_run(outcome.config)));
    runner.run_once(outcome);
  }
  console.progress({});
  return outcomes;
}

}  // namespace aiobench
