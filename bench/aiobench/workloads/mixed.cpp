// An engine's connections: threads that read and change single pages, for a fixed time.
#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/measure/timeline.hpp"
#include "aiobench/os/scratch_file.hpp"
#include "aiobench/workloads/common/mixed_load.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

// Each takes a histogram of 2.5 KiB while the run lasts, and a line of the table.
constexpr std::size_t max_intervals = 10'000;

// An engine's log. Each commit writes a block of its own and syncs, so commits are never grouped.
class CommitLog {
 public:
  // Its space is written beforehand, as an engine's is, so that a sync has no size to change.
  explicit CommitLog(const std::filesystem::path& folder) : file_(folder) {
    write(std::vector<char>(records * record_bytes), 0).value();
  }

  pageio::Result<void> commit() {
    static constexpr std::array<char, record_bytes> record{1};
    return write(record, next_++ % records * record_bytes);
  }

 private:
  static constexpr std::size_t record_bytes = 4096;
  static constexpr std::size_t records = 4096;

  [[nodiscard]] pageio::Result<void> write(std::span<const char> bytes, std::size_t offset) const {
    errno = ENOSPC;  // For a write that is short.
    if (::pwrite(file_.descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
            std::ssize(bytes) &&
        ::fdatasync(file_.descriptor()) == 0)
      return {};
    return pageio::Error({errno, std::generic_category()}, {.operation = "write the log"});
  }

  ScratchFile file_;
  std::atomic<std::size_t> next_ = 0;
};

// What the clients of one run share.
struct MixedRun {
  const pageio::File& file;
  const Config& config;
  const MixedLoad load;
  const std::uint64_t warm_pages;  // The hottest, which are read before the clock starts.
  const std::uint64_t seed;
  Timeline timeline;
  std::unique_ptr<CommitLog> log;
};

class MixedClient final : public Client {
 public:
  MixedClient(MixedRun& run, std::uint32_t index) : Client(run.config), run_(run), index_(index) {}

  void warm_up() override {
    for (std::uint64_t rank = index_; rank < run_.warm_pages; rank += run_.config.clients) {
      const pageio::Result<pageio::Pin> pin = run_.file.pin(run_.load.block_of(rank));
      if (!pin) errors.push_back(pin.error());
    }
  }

  // One reading of the clock ends an operation and begins the next: it costs as much as a hit.
  void run() override {
    using std::chrono::steady_clock;
    RandomSequence random(random_bits(run_.seed, index_));
    Timeline::Recorder recorder(run_.timeline, steady_clock::now());
    for (Timeline::Time began = steady_clock::now();;) {
      const Operation operation = run_.load.next(random);
      perform(operation);
      const Timeline::Time ended = steady_clock::now();
      if (!recorder.record(std::exchange(began, ended), ended, operation.writes)) return;
    }
  }

 private:
  void perform(Operation operation) {
    if (operation.writes) {
      pageio::WriteGuard page = run_.file.write(operation.block).value();
      change_page(page.bytes());
      page.mark_dirty();
      visit(page.bytes());
      page.release();
      if (run_.log != nullptr) run_.log->commit().value();
    } else {
      const pageio::ReadGuard page = run_.file.read(operation.block).value();
      visit(page.bytes());
    }
  }

  MixedRun& run_;
  std::uint32_t index_;
};

// Takes checkpoints beside the clients, from `start` until `finish`.
class Checkpointer {
 public:
  Checkpointer(const pageio::BufferPool& pool, const Config& config)
      : pool_(pool), config_(config) {}

  void start() {
    if (config_.checkpoint_every.count() > 0)
      thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  // Stops the one that is running.
  void finish(Measurement& result) {
    thread_ = {};
    if (busy_.count() > 0)
      result.checkpoint_bytes_per_second = static_cast<double>(bytes_) / busy_.count();
    if (error_) result.errors.push_back(*error_);
  }

 private:
  void run(const std::stop_token& stop) {
    using std::chrono::steady_clock;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    for (auto due = steady_clock::now() + config_.checkpoint_every; !error_;) {
      stopped.wait_until(lock, stop, due, [] { return false; });
      if (stop.stop_requested()) return;
      due = steady_clock::now() + config_.checkpoint_every;
      busy_ += time_of([&] { take_one(stop); });
    }
  }

  void take_one(const std::stop_token& stop) {
    const pageio::Result<void> done = pool_.checkpoint(
        {.bytes_per_second = config_.checkpoint_bytes_per_second,
         .stop_token = stop,
         .on_progress = [this, before = bytes_](const pageio::CheckpointProgress& now) {
           bytes_ = before + now.bytes_written;
         }});
    if (!done && done.error().code() != std::errc::operation_canceled) error_ = done.error();
  }

  const pageio::BufferPool& pool_;
  const Config& config_;
  Seconds busy_{};
  std::uint64_t bytes_ = 0;
  std::optional<pageio::Error> error_;
  std::jthread thread_;
};

class Mixed final : public PoolWorkload {
 public:
  Mixed()
      : PoolWorkload(
            {.name = "mixed",
             .noun = "mixed loads",
             .storage = Storage::filled_scratch_file,
             .parameters = {"duration", "interval", "write_ratio", "skew", "checkpoint_every",
                            "checkpoint_rate", "repair", "commit_sync"},
             .measures = Measures::operations,
             .chart_axis = "clients"}) {}

  [[nodiscard]] Storage storage(const Config& config) const override {
    return config.write_ratio > 0 ? traits.storage : Storage::data_file;
  }

  void constrain(Config& config) const override {
    if (count_intervals(config.duration, config.interval) > max_intervals) {
      fail<UsageError>("--interval: {} cuts {} into more than {} intervals: use a longer one",
                       format_duration(config.interval), format_duration(config.duration),
                       max_intervals);
    }
    if (config.pool_bytes && *config.pool_bytes / config.block_bytes < config.clients) {
      fail<UsageError>("--pool: {} is less than a page for each of {} clients: use at least {}",
                       format_size(*config.pool_bytes), config.clients,
                       format_size(config.clients * config.block_bytes));
    }
  }

  // It takes no checkpoint at the end, which would be a part of no interval.
  [[nodiscard]] Measurement measure(const Rig& rig, const Config& config,
                                    const AccessPattern& pattern,
                                    const std::function<void()>& before_timing) const override {
    const std::uint64_t frames = pool_bytes(config, pattern) / config.block_bytes;
    MixedRun run{
        .file = rig.file,
        .config = config,
        .load = {pattern.file_pages, config.skew, config.write_ratio, pattern.seed},
        .warm_pages = config.cache == Cache::warm ? std::min(frames, pattern.file_pages) : 0,
        .seed = pattern.seed,
        .timeline = {config.duration, config.interval, [&] { return rig.file.stats().cache; }},
        .log = config.syncs_commits && config.write_ratio > 0
                   ? std::make_unique<CommitLog>(rig.folder)
                   : nullptr};
    Clients clients;
    for (std::uint32_t index = 0; index < config.clients; ++index)
      clients.push_back(std::make_unique<MixedClient>(run, index));
    Checkpointer checkpointer(rig.pool, config);
    Measurement result = time_clients(rig, std::move(clients), Ending::none, [&] {
      before_timing();
      checkpointer.start();
    });
    checkpointer.finish(result);
    result.intervals = run.timeline.finish();
    result.wall = result.intervals.back().start + result.intervals.back().length;
    return result;
  }
};

}  // namespace

void register_mixed(Workloads& all) { all.push_back(std::make_unique<Mixed>()); }

}  // namespace aiobench
