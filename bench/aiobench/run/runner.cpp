#include "aiobench/run/runner.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/workloads/common/rig.hpp"

namespace aiobench {
namespace {

using Status = Result::Status;

// Whether an error means that this machine cannot run a configuration, and not that data is bad.
bool is_reason_to_skip(const pageio::Error& error) {
  return error.code() == pageio::Errc::method_unavailable ||
         error.code() == pageio::Errc::direct_io_unsupported ||
         error.code() == pageio::Errc::out_of_memory;
}

// The values of these parameters.
std::string key_of(const Config& config, const std::vector<std::string_view>& parameters) {
  std::string key;
  for (const std::string_view parameter : parameters) key += label_of(parameter, config) + ' ';
  return key;
}

// It depends on the order too.
std::string digest_of(const Trace& trace) {
  std::uint64_t digest = 0;
  for (const std::uint64_t number : trace.numbers) digest = random_bits(digest, number);
  for (const Trace::Request& request : trace.requests)
    digest = random_bits(random_bits(digest + request.file, request.offset), request.bytes);
  return fmt::format("{:016x}", digest);
}

}  // namespace

Runner::Runner(const Experiment& experiment, Logger& logger)
    : experiment_(experiment), logger_(logger) {
  if (experiment.trace.empty()) return;
  trace_ = read_trace(experiment.trace, experiment.trace_options);
  for (const std::string& note : notes_on(trace_, experiment.trace_options)) logger.say(note);
}

// The trace of one file means that file's own pages, so it is not packed to fit a user's file.
TracePages Runner::pages_of_trace(const Result& result) const {
  const DataFile& data = result.data;
  const std::uint64_t block_bytes = result.config.block_bytes;
  const std::uint64_t file_pages = data.bytes / block_bytes;
  TracePages pages = pages_of(trace_, block_bytes, data.is_ours ? file_pages : UINT64_MAX);
  if (pages.last_block < file_pages) return pages;
  if (!pages.is_packed) {
    fail("{}: block {} is past the end of {}, which has {} whole pages", experiment_.trace.string(),
         pages.last_block, data.path.string(), file_pages);
  }
  fail("{}: even when packed, its pages need more than the {} of {}: {}{}MiB",
       experiment_.trace.string(), format_size(data.bytes), data.path.string(),
       data.is_ours ? "raise --size to " : "it must have ",
       (pages.last_block * block_bytes >> 20) + 1);
}

std::uint64_t Runner::bytes_for_trace() const {
  std::set<std::uint64_t> page_sizes;
  for (const Config& config : experiment_.configs) page_sizes.insert(config.block_bytes);
  std::uint64_t bytes = 0;
  for (const std::uint64_t page_bytes : page_sizes) {
    const TracePages pages = pages_of(trace_, page_bytes, experiment_.size_bytes / page_bytes);
    bytes = std::max(bytes, (pages.last_block + 1) * page_bytes);
  }
  return (((bytes - 1) >> 20) + 1) << 20;
}

std::vector<Result> Runner::prepare(std::span<const Config> configs) const {
  std::vector<Result> results;
  const std::string trace_digest = experiment_.trace.empty() ? "" : digest_of(trace_);
  for (std::size_t file = 0; file < std::max<std::size_t>(experiment_.files.size(), 1); ++file) {
    for (const Config* previous = nullptr; const Config& config : configs) {
      // Neighbours mostly share a file, and locating a user's opens it.
      const bool same =
          previous != nullptr && previous->checksum == config.checksum &&
          previous->block_bytes == config.block_bytes &&
          experiment_.uses_scratch_file(*previous) == experiment_.uses_scratch_file(config);
      previous = &config;
      const DataFile data =
          same ? results.back().data : locate_data_file(experiment_, config, file);
      results.push_back({.config = config, .data = data, .trace_digest = trace_digest});
      if (same || experiment_.trace.empty()) continue;
      // A trace that does not fit is refused here, before any file is written.
      if (const TracePages pages = pages_of_trace(results.back()); pages.is_packed) {
        logger_.say(
            fmt::format("the trace's pages are packed into {}, and neighbours stay neighbours",
                        format_size((pages.last_block + 1) * config.block_bytes)));
      }
    }
  }
  return results;
}

// Keeps only the latest, so that memory does not grow with the sweep.
const AccessPattern& Runner::pattern_for(const Result& result) {
  const Config& config = result.config;
  std::vector<std::string_view> keys = config.workload->traits.parameters;
  keys.insert(keys.end(), {"block_size", "scan", "clients"});
  const std::string key =
      key_of(config, keys) + fmt::format("{} {}", config.selectivity, result.data.bytes);
  if (std::exchange(pattern_key_, key) != key) {
    pattern_ = {};
    TracePages pages = experiment_.trace.empty() ? TracePages() : pages_of_trace(result);
    pattern_ = make_pattern(
        config, {result.data.bytes / config.block_bytes, experiment_.seed, pages.blocks});
    pattern_.writes = std::move(pages.writes);
  }
  return pattern_;
}

// Files that are only read are kept for all runs. Of the others there is one at a time, which runs
// with the same key share, unless that is empty.
DataFile Runner::provide_storage(const Config& config, DataFile data) {
  if (!experiment_.uses_scratch_file(config)) return data;
  data.folder = data.path;
  const Storage storage = config.workload->storage(config);
  if (storage == Storage::data_file) {
    const auto [place, is_new] =
        unnamed_data_.try_emplace(key_of(config, {"block_size", "checksum"}), data.folder);
    data.path = place->second.path();
    if (is_new) fill_scratch_file(data, config, logger_);
    return data;
  }
  const std::string key = storage == Storage::shared_scratch_file ? std::to_string(data.bytes) : "";
  const bool is_new = std::exchange(scratch_key_, key) != key || key.empty();
  workspace_.reset();
  if (is_new) scratch_.reset();
  if (storage == Storage::scratch_folder) return data;
  if (config.repairs_torn_pages) {  // A file without a name gets no copies.
    data.path = workspace_.emplace(data.folder).path / "data";
    if (!std::ofstream(data.path)) fail_with_errno(data.path, "create");
  } else {
    data.path = (scratch_ ? *scratch_ : scratch_.emplace(data.folder)).path();
  }
  if (is_new) {
    loaded_.clear();
    if (storage != Storage::empty_scratch_file) fill_scratch_file(data, config, logger_);
  }
  if (storage == Storage::shared_scratch_file) PageCache(data.path).evict();
  return data;
}

std::optional<Metrics> Runner::run_once(Result& result) {
  Config config = result.config;
  result.pool_bytes = config.workload->pool_bytes(config, pattern_for(result));
  config.pool_bytes = result.pool_bytes;
  pageio::Result<Measurement> run = run_workload(result, config);
  if (!run) {
    const bool skip = is_reason_to_skip(run.error());
    result.status = skip ? Status::skipped : Status::failed;
    result.reason = run.error().message();
    // A scratch file's path would mean nothing to a reader.
    if (result.reason.starts_with(path_of_descriptor(0).parent_path().native()))
      result.reason.replace(0, result.reason.find(':'), result.data.path);
    logger_.say((skip ? "skipped: " : "") + result.reason);
    return std::nullopt;
  }
  report_errors(result, std::move(run->errors));
  if (!result.can_run() || interrupted) return std::nullopt;
  check_residency(result, run->resident_before);
  if (config.cache == Cache::warm && run->misses > 0 && !result.config.pool_bytes &&
      !config.workload->can_write()) {
    logger_.warn(
        "warm runs are not warm: a quarter of the memory does not hold the scan; raise --pool or "
        "lower --size");
  }
  Metrics metrics = metrics_of(*run, effective_method(io_options(config, experiment_.worker_path)));
  result.add_run(metrics);
  return metrics;
}

pageio::Result<Measurement> Runner::run_workload(const Result& result, const Config& config) {
  const DataFile data = provide_storage(config, result.data);
  return config.workload->run({.config = config,
                               .pattern = pattern_,
                               .data = data,
                               .io = io_options(config, experiment_.worker_path),
                               .seed = experiment_.seed,
                               .earlier_runs = result.runs.size(),
                               .prepare_cache = [&](const PageCache& cache) {
                                 prepare_cache(cache, config.cache, data);
                                 check_is_written(cache, config, result.data);
                               }});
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

// Each file is looked at once, when it is cold if it ever is.
void Runner::check_is_written(const PageCache& cache, const Config& config, const DataFile& data) {
  if (experiment_.uses_scratch_file(config) ||
      !checked_.emplace(data.path, config.cache == Cache::cold).second)
    return;
  if (const double share = cache.unwritten_share(); share > residency_tolerance) {
    logger_.warn(
        fmt::format("{}: {:.0f}% of it is holes or unwritten extents, whose reads never reach the "
                    "device: its cold times are too good",
                    data.path.string(), 100 * share));
  }
}

void Runner::check_residency(const Result& result, std::optional<double> resident) {
  const Cache state = result.config.cache;
  if (result.config.direct || result.config.workload->traits.cache_states != CacheStates::all)
    return;
  if (state != Cache::cold && state != Cache::os) return;
  const std::string path = result.data.path;
  if (!resident) {
    logger_.warn(fmt::format(
        "{}: cannot measure whether it is in the page cache, which the kernel tells only those "
        "who own a file or may write it",
        path));
  } else if (state == Cache::cold && *resident > residency_tolerance) {
    logger_.warn(fmt::format(
        "{}: cold runs are not cold: {:.0f}% of it stayed in the page cache (is it on tmpfs, or "
        "in use by another program?)",
        path, 100 * *resident));
  } else if (state == Cache::os && *resident < 1 - residency_tolerance) {
    logger_.warn(fmt::format("{}: the page cache does not keep all of it for os runs", path));
  }
}

void Runner::report_errors(Result& result, std::vector<pageio::Error> errors) {
  const DataFile& data = result.data;
  const std::uint64_t page_bytes = result.config.block_bytes;
  const std::uint64_t rest = data.bytes % page_bytes;
  if (rest != 0 && result.config.checksum == pageio::Checksum::Algorithm::none) {
    logger_.say(fmt::format("{} ends in part of a page, and those {} bytes are left out",
                            data.path.string(), rest));
  } else if (rest != 0) {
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
  for (const pageio::Error& error : errors) logger_.say(error.message());
  result.status = Status::failed;
  result.reason = errors.front().message();
  if (data.is_ours && !experiment_.uses_scratch_file(result.config) &&
      errors.front().code() == pageio::Errc::corrupt_page) {
    logger_.say(fmt::format("delete {} to have it made again", data.path.string()));
  }
}

std::string describe_run(const Config& config) {
  return fmt::format("{}, {}, {}", label_of("scan", config), label_of("cache", config),
                     contender(config));
}

}  // namespace aiobench
