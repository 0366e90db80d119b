// The scenarios that run the model's histories.
#include <cerrno>

#include "base/errors.hpp"
#include "sim/callers.hpp"
#include "sim/scenarios.hpp"
#include "sim/structure_check.hpp"
#include "sim/timed_disk.hpp"

namespace pageio::sim {
namespace {

using namespace std::chrono_literals;

// Many short runs with different settings find more than a few long ones.
constexpr std::size_t steps_in_a_round = 100;

// Most pools are tiny, so that frames and slots are reused while threads still refer to them.
test::HistoryOptions random_options(const std::filesystem::path& directory) {
  test::HistoryOptions options{.directory = directory, .seed = prng().below(1U << 30)};
  options.threads = one_of({2U, 2U, 3U, 3U, 3U, 4U, 4U, 4U, 5U, 6U, 7U, 7U, 7U, 12U, 24U, 64U});
  options.frames = std::max<std::size_t>(one_of({16U, 16U, 35U, 64U}),
                                         one_of({0U, 2U, 2U, 9U}) * options.threads + 1);
  options.pages = one_of({4U, 12U, 24U, 24U, 48U, 96U});
  options.max_frames = one_of({0U, 0U, 2U, 3U}) * options.frames;
  options.double_write_bytes = one_of({0U, 0U, 16U << 10, 128U << 10, 64U << 20});
  options.checksums = prng().below(3) != 0;
  options.background_writer = prng().coin();
  options.io.max_requests = one_of({1U, 2U, 4U, 16U, 64U, 64U});
  return options;
}

// Faults that the pool must hide from its callers.
void set_hidden_faults(const SimulatedDisk& disk) {
  for (const DiskFault fault :
       {DiskFault::interruption, DiskFault::short_transfer, DiskFault::delay}) {
    disk.set_fault_rate(fault, one_of({0.0, 0.02, 0.1}));
  }
}

}  // namespace

// The first round may have failures, which are then recovered from. The second ends with a close,
// or with a power cut at a random request.
void run_history_on_disk(const std::filesystem::path& directory) {
  const SimulatedDisk disk({.seed = prng().below(1U << 30)});
  const auto slowest = one_of<Clock::duration>({2us, 50us, 2ms});
  double failure_rate = 0;
  test::HistoryOptions options = random_options(directory);
  options.io.method_factory = timed_disk(
      disk, {.latency = random_latency(slowest / 16, slowest),
             .fails =
                 [&](const IoRequest& request) {
                   return request.operation != IoOperation::resize && prng().chance(failure_rate);
                 },
             .announces = prng().coin(),
             .wants_threads = prng().coin(),
             .has_queue = prng().coin()});
  options.flush_log = [&]() -> Result<void> {
    os::sleep_for(random_time(slowest / 16, slowest));
    if (prng().chance(failure_rate)) return Error(Errc::log_failed);
    return {};
  };
  test::History history(options);
  const detail::StructureCheck check(history.pool());
  history.open_files();
  set_hidden_faults(disk);

  Callers callers(history, options);
  const std::set<std::error_code> always_allowed = callers.allowed_errors;
  const auto allow_failures = [&] {
    callers.allowed_errors.insert({detail::errno_code(EIO), detail::errno_code(ENOSPC),
                                   Errc::log_failed, Errc::sync_failed, Errc::closed});
  };
  if (prng().below(3) == 0) {
    failure_rate = one_of({0.005, 0.05});
    disk.set_fault_rate(DiskFault::no_space, one_of({0.0, 0.02, 0.3}));
    allow_failures();
    callers.run(steps_in_a_round);
    failure_rate = 0;
    disk.set_fault_rate(DiskFault::no_space, 0);
    os::sleep_for(99ms);  // Cancelled operations come to their end.
    // Abandoned requests may still have faults to report, which a checkpoint collects.
    (void)history.pool().checkpoint();
    history.recover_files();
    callers.allowed_errors = always_allowed;
  } else {
    callers.run(steps_in_a_round);
  }

  const bool cuts_power = prng().below(4) == 0;
  if (cuts_power) {
    disk.inject(DiskFault::power_cut, 1 + prng().below(2 * steps_in_a_round));
    allow_failures();
  }
  callers.run(steps_in_a_round);
  if (cuts_power) {
    disk.cut_power();
    history.verify_after_power_cut([&] { disk.restore_power().value(); });
  } else {
    history.finish();
  }
}

// In the other histories, a write seldom ends just as a sync of its file begins.
void run_flushes(const std::filesystem::path& directory) {
  const SimulatedDisk disk({.seed = prng().below(1U << 30)});
  test::HistoryOptions options{.directory = directory, .pages = 4, .threads = one_of({2U, 3U, 4U})};
  options.io.method_factory = timed_disk(disk, {.latency = random_latency(1us, 20us)});
  test::History history(options);
  const detail::StructureCheck check(history.pool());
  history.open_files();
  const File& file = history.shared_file();
  on_threads(options.threads, [&](std::size_t /*thread*/) {
    for (std::size_t step = 0; step < 2 * steps_in_a_round; step += options.threads) {
      if (prng().coin())
        history.change_shared_page(file.write(prng().below(options.pages)).value());
      file.flush().value();
      history.check_oldest_lsn();
      note_progress();
    }
  });
  history.finish();
}

// This is the real method, with its supervisor and its queue. Only the workers are threads.
void run_history_on_workers(const std::filesystem::path& directory) {
  test::HistoryOptions options = random_options(directory);
  options.io.method = Method::worker;
  options.io.worker_threads = true;
  options.io.always_offload = prng().below(4) != 0;
  options.io.io_workers =
      one_of<std::optional<std::uint32_t>>({std::nullopt, std::nullopt, 1, 3, 8});
  allow_kills("pageio-worker", 0);
  test::History history(options);
  const detail::StructureCheck check(history.pool());
  history.open_files();

  Callers callers(history, options);
  for (int round = 0; round < 2; ++round) {
    // Together they are fewer than a request's attempts, so none may fail.
    allow_kills("pageio-worker", one_of({0U, 1U, 7U, 7U}));
    callers.run(steps_in_a_round);
  }
  history.finish();
}

}  // namespace pageio::sim
