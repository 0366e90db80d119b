#include "aiobench/advice/doctor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <functional>
#include <thread>

#include "aiobench/base/units.hpp"
#include "aiobench/os/child.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/os/scratch_file.hpp"
#include "aiobench/run/data_files.hpp"

namespace aiobench {
namespace {

using pageio::BufferPool;
using pageio::Method;

// Each of these says what works, or throws the cause and the remedy.

constexpr std::size_t trial_bytes = std::size_t{4} << 20;

BufferPool trial_pool(const Experiment& experiment, Method method, std::size_t page_bytes = 8192) {
  return BufferPool::open({.pool_bytes = trial_bytes,
                           .page_bytes = page_bytes,
                           .io = {.method = method, .worker_path = experiment.worker_path}})
      .value();
}

std::string try_io_uring(const Experiment& experiment) {
  trial_pool(experiment, Method::io_uring);
  return "rings can be set up and used";
}

std::string try_workers(const Experiment& experiment) {
  const BufferPool pool = trial_pool(experiment, Method::worker);
  std::error_code hidden;
  const int id = pool.stats().workers.process_ids.at(0);
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", id), hidden).string() +
         " starts";
}

std::string try_automatic(const Experiment& experiment) {
  const pageio::EffectiveSettings chosen = trial_pool(experiment, Method::automatic).effective();
  return fmt::format("it is {}{}", to_string(chosen.method),
                     chosen.worker_threads ? ", on threads" : "");
}

std::string try_folder(const Experiment& experiment) try {
  const ScratchFile scratch(experiment.directory);
  return fmt::format("{} takes unnamed files, and has {} free", experiment.directory.string(),
                     format_size(std::filesystem::space(experiment.directory).available));
} catch (const std::runtime_error& error) {
  fail("{}: choose a --dir that you may write, on a local file system", error.what());
}

// The headers of kernels before 6.1 have no way to ask.
std::string reported_alignment([[maybe_unused]] int descriptor) {
#ifdef STATX_DIOALIGN
  struct statx status{};
  ::statx(descriptor, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status);
  if ((status.stx_mask & STATX_DIOALIGN) != 0) {
    return fmt::format("{} bytes", status.stx_dio_offset_align);
  }
#endif
  return "not reported";
}

std::string try_direct_io(const Experiment& experiment) {
  const ScratchFile scratch(experiment.directory);
  // It must have data, because the kernel checks no alignment when it reads a hole.
  Logger logger;
  const Config config{.block_bytes = pageio::max_page_bytes};
  fill_scratch_file({.path = scratch.path(), .bytes = config.block_bytes}, config, logger);
  for (std::size_t page = pageio::min_page_bytes; page <= pageio::max_page_bytes; page *= 2) {
    const BufferPool pool = trial_pool(experiment, Method::sync, page);
    const auto file = pool.open_file(scratch.path(), {.direct = true});
    if (!file || !file->pin(0)) continue;
    return fmt::format("pages of {} and more work; the alignment is {}", format_size(page),
                       reported_alignment(scratch.descriptor()));
  }
  fail("this file system refuses it: leave direct off, or choose another --dir");
}

std::string try_huge_pages(const Experiment& /*experiment*/) {
  const std::size_t bytes = pageio::system_huge_page_bytes();
  const pageio::EffectiveSettings settings =
      BufferPool::open({.pool_bytes = bytes, .io = {.method = Method::sync}}).value().effective();
  if (settings.huge_pages) return fmt::format("pools of {} and more get them", format_size(bytes));
  fail("{}: pools work without, but hits and direct reads are slower", settings.reason);
}

std::string try_cold_runs(const Experiment& experiment) {
  const ScratchFile scratch(experiment.directory);
  Logger logger;
  fill_scratch_file({.path = scratch.path(), .bytes = trial_bytes}, {}, logger);
  const PageCache cache(scratch.path());
  cache.evict();
  if (cache.resident_share().value_or(1) <= residency_tolerance)
    return "files can be dropped from the page cache";
  fail("files stay in the page cache here, as on tmpfs: choose a --dir on a disk");
}

// One thread looks pages up while another scans, and the pool finds how deep the scan may go.
std::string try_depth(const Experiment& experiment) {
  constexpr std::uint64_t pages = 2048;
  constexpr std::chrono::milliseconds length(300);
  const ScratchFile scratch(experiment.directory);
  Logger logger;
  fill_scratch_file({.path = scratch.path(), .bytes = pages * 8192}, {}, logger);
  const BufferPool pool = trial_pool(experiment, Method::automatic);
  const pageio::File file = pool.open_file(scratch.path(), {.direct = true}).value();
  const auto scattered = [](std::uint64_t n) { return n * 811 % (pages / 2) * 2; };
  const std::jthread look_ups([&](const std::stop_token& stop) {
    for (std::uint64_t n = 0; !stop.stop_requested() && file.pin(scattered(n) + 1);) ++n;
  });
  std::uint64_t next = 0;
  auto scan =
      file.stream([&] { return std::optional(scattered(next++)); }, {.max_gap_bytes = 0}).value();
  for (const auto end = std::chrono::steady_clock::now() + length;
       std::chrono::steady_clock::now() < end;) {
    if (const auto page = scan.next()) page->value();
  }
  const pageio::DeviceStats learnt = file.stats().device;
  return fmt::format("a read takes {} us; beside look-ups, a scan keeps {} in flight",
                     learnt.quiet_read_latency / std::chrono::microseconds(1),
                     learnt.bulk_depth == 0 ? "any number" : std::to_string(learnt.bulk_depth));
}

std::optional<std::uint64_t> soft_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? std::nullopt : std::optional(limit.rlim_cur);
}

std::string try_memory(const Experiment& /*experiment*/) {
  const std::uint64_t usable = pageio::usable_memory_bytes();
  for (const auto& [resource, remedy] :
       {std::pair(RLIMIT_FSIZE, "ulimit -f, since shared memory counts as a file"),
        {RLIMIT_AS, "ulimit -v"}}) {
    if (const auto limit = soft_limit(resource); limit && *limit < usable) {
      fail("a pool is limited to {} of the {} here: raise {}", format_size(*limit),
           format_size(usable), remedy);
    }
  }
  const auto locked = soft_limit(RLIMIT_MEMLOCK);
  return fmt::format(
      "the machine and the cgroup allow {}; {} may be locked, which only rings may need",
      format_size(usable), locked ? format_size(*locked) : "all");
}

std::string try_descriptors(const Experiment& /*experiment*/) {
  constexpr std::uint64_t comfortable = 256;
  const std::uint64_t limit = soft_limit(RLIMIT_NOFILE).value_or(RLIM_INFINITY);
  const std::string state =
      fmt::format("{} may be open; a file takes one, and a worker two", limit);
  if (limit < comfortable) fail("{}: raise ulimit -n", state);
  return state;
}

std::string try_gnuplot(const Experiment& /*experiment*/) try {
  return std::string(trim(Child({"gnuplot", "--version"}).finish()));
} catch (const std::runtime_error&) {
  fail("it is missing, so reports cannot be drawn: install it, such as Debian's gnuplot-nox");
}

}  // namespace

std::string diagnose(const Experiment& experiment) {
  if (std::error_code absent; !std::filesystem::is_directory(experiment.directory, absent)) {
    fail("{}: there is no such folder", experiment.directory.string());
  }
  std::string text;
  const auto check = [&](const char* name, std::string (*trial)(const Experiment&)) {
    try {
      text += fmt::format("ok  {:<13} {}\n", name, trial(experiment));
    } catch (const std::exception& error) {
      text += fmt::format("NO  {:<13} {}\n", name, error.what());
    }
  };
  check("io_uring", try_io_uring);
  check("worker", try_workers);
  check("automatic", try_automatic);
  check("folder", try_folder);
  check("direct I/O", try_direct_io);
  check("huge pages", try_huge_pages);
  check("cold runs", try_cold_runs);
  check("depth", try_depth);
  check("memory", try_memory);
  check("descriptors", try_descriptors);
  check("gnuplot", try_gnuplot);
  return text;
}

}  // namespace aiobench
