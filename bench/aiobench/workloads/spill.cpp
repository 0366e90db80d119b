// The workloads that write records to tapes and read them back, as a hash join or a sort does.
#include <pageio/tape.hpp>

#include <algorithm>
#include <array>
#include <mutex>
#include <queue>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/measure/method_tap.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/os/scratch_file.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

using Record = std::array<std::uint64_t, 64>;  // Its key comes first.

enum class SpillKind : std::uint8_t { hash, sort };

// One client's share of the tapes and of the records.
class Spiller {
 public:
  Spiller(SpillKind kind, const Config& config, std::span<pageio::Tape> tapes,
          std::uint64_t records, std::uint64_t seed)
      : kind_(kind), config_(config), tapes_(tapes), records_(records), seed_(seed) {}

  void write() {
    Record record;
    for (std::size_t i = 0; i < record.size(); ++i) record[i] = random_bits(0, i);
    kind_ == SpillKind::hash ? scatter(record) : write_runs(record);
  }

  void read() { kind_ == SpillKind::hash ? read_each() : merge(); }

  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  void scatter(Record& record) {
    for (std::uint64_t n = 0; n < records_; ++n) {
      record[0] = random_bits(seed_, n);
      tapes_[record[0] % tapes_.size()].append(std::as_bytes(std::span(record))).value();
    }
    for (pageio::Tape& tape : tapes_) tape.rewind(pageio::TapeReading::once).value();
  }

  void write_runs(Record& record) {
    for (std::uint64_t run = 0, n = 0; run < tapes_.size(); ++run) {
      for (record[0] = 0; n < records_ * (run + 1) / tapes_.size(); ++n) {
        record[0] += random_bits(seed_, n) >> 40;
        tapes_[run].append(std::as_bytes(std::span(record))).value();
      }
      tapes_[run].rewind(pageio::TapeReading::once).value();
    }
  }

  // Its key, or nothing at the end.
  std::optional<std::uint64_t> consume(pageio::Tape& tape) {
    Record record;
    if (tape.read(std::as_writable_bytes(std::span(record))).value() == 0) return std::nullopt;
    digest_ += record[0];
    if (tape.position_bytes() % config_.block_bytes == 0) spin_for(config_.work);
    return record[0];
  }

  void read_each() {
    for (pageio::Tape& tape : tapes_) {
      while (consume(tape)) {
      }
    }
  }

  void merge() {
    using Head = std::pair<std::uint64_t, pageio::Tape*>;
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    for (pageio::Tape& tape : tapes_) heads.emplace(0, &tape);
    while (!heads.empty()) {
      pageio::Tape* least = heads.top().second;
      heads.pop();
      if (const auto key = consume(*least)) heads.emplace(*key, least);
    }
  }

  SpillKind kind_;
  const Config& config_;
  std::span<pageio::Tape> tapes_;
  std::uint64_t records_;
  std::uint64_t seed_;
  alignas(64) std::uint64_t digest_ = 0;
};

pageio::TapeSetOptions tape_options(const Config& config, const DataFile& data,
                                    pageio::IoOptions io) {
  pageio::TapeSetOptions options{.directory = data.path,
                                 .memory_bytes = config.work_mem_bytes,
                                 .block_bytes = config.block_bytes,
                                 .combine_limit_bytes = config.combine_limit_bytes,
                                 .direct = config.direct,
                                 .io = std::move(io)};
  options.io_concurrency = config.io_concurrency.value_or(options.io_concurrency);
  if (config.prealloc_blocks) {
    options.prealloc_first_blocks = options.prealloc_limit_blocks = *config.prealloc_blocks;
  }
  return options;
}

// Runs `phase` for each client, and adds its cost to `run`.
Seconds time_phase(std::vector<Spiller>& clients, void (Spiller::*phase)(), Measurement& run) {
  std::mutex mutex;
  const Seconds cpu_before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  const Seconds wall = time_of([&] {
    run_together(
        clients.size(), [] {},
        [&](std::size_t index, const auto& /*meet*/) {
          std::optional<pageio::Error> error;
          try {
            (clients[index].*phase)();
          } catch (const pageio::BadResultAccess& failure) {
            error = failure.error();
          }
          const std::scoped_lock lock(mutex);
          if (error) run.errors.push_back(*error);
          run.caller_cpu += cpu_time(CLOCK_THREAD_CPUTIME_ID);
        });
  });
  run.cpu += cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
  run.wall += wall;
  return wall;
}

pageio::Result<Measurement> measure_spill(SpillKind kind, const RunContext& context) {
  const Config& config = context.config;
  const DataFile& data = context.data;
  MethodTap tap;
  const auto set = pageio::TapeSet::open(tape_options(config, data, tap.on(context.io)));
  if (!set) return set.error();
  std::vector<pageio::Tape> tapes(config.tapes);
  for (pageio::Tape& tape : tapes) tape = set->create_tape().value();
  std::vector<Spiller> clients;
  const std::uint64_t records = data.bytes / sizeof(Record);
  const std::uint64_t count = std::min(config.clients, config.tapes);
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto share = [&](std::uint64_t total) {
      return (total * (i + 1) / count) - (total * i / count);
    };
    clients.emplace_back(kind, config,
                         std::span(tapes).subspan(tapes.size() * i / count, share(tapes.size())),
                         share(records), random_bits(context.seed, i));
  }

  Measurement run;
  SpillMetrics& spill = run.spill.emplace();
  const pageio::WorkerStats at_start = set->stats().workers;
  spill.write_seconds = time_phase(clients, &Spiller::write, run).count();
  if (!run.errors.empty()) return run;
  const PageCache cache(path_of_descriptor(tap.file.descriptor));
  if (config.cache == Cache::cold) cache.evict();
  run.resident_before = cache.resident_share();
  const Seconds write_cpu = run.cpu;
  spill.read_seconds = time_phase(clients, &Spiller::read, run).count();
  spill.read_cpu_seconds = (run.cpu - write_cpu).count();

  const pageio::TapeSetStats stats = set->stats();
  add_difference(run, {.workers = at_start}, {.io = stats.io, .workers = stats.workers});
  run.misses = data.bytes / config.block_bytes;
  for (const Spiller& client : clients) run.digest += client.digest();
  spill.file_peak_bytes = stats.file_peak_bytes;
  spill.memory_peak_bytes = stats.memory_peak_bytes;
  spill.reads = tap.reads;
  spill.writes = tap.writes;
  return run;
}

class Spill final : public Workload {
 public:
  Spill(std::string_view name, std::string_view noun, SpillKind kind)
      : Workload({.name = name,
                  .noun = noun,
                  .storage = Storage::scratch_folder,
                  .parameters = {"tapes", "work_mem", "prealloc"},
                  .measures = Measures::spill,
                  .chart_axis = "prealloc"}),
        kind_(kind) {}

  void constrain(Config& config) const override {
    if (config.work_mem_bytes / config.block_bytes < config.tapes) {
      fail<UsageError>(
          "--work-mem: {} is less than a block for each of {} tapes: use at least {}KiB",
          format_size(config.work_mem_bytes), config.tapes,
          (config.tapes * config.block_bytes) >> 10);
    }
    config.checksum = pageio::Checksum::Algorithm::crc32c;
  }

  [[nodiscard]] std::uint64_t pool_bytes(const Config& /*config*/,
                                         const AccessPattern& /*pattern*/) const override {
    return 0;
  }

  [[nodiscard]] pageio::Result<Measurement> run(const RunContext& context) const override {
    return measure_spill(kind_, context);
  }

  // Tapes have headers, and blocks that they took ahead.
  [[nodiscard]] std::uint64_t scratch_bytes(const Config& config,
                                            std::uint64_t size_bytes) const override {
    return size_bytes + (size_bytes / 10) +
           (config.tapes * config.block_bytes * config.prealloc_blocks.value_or(8));
  }

 private:
  SpillKind kind_;
};

}  // namespace

void register_spill(Workloads& all) {
  all.push_back(std::make_unique<Spill>("spill-hash", "hash spills", SpillKind::hash));
  all.push_back(std::make_unique<Spill>("spill-sort", "sort spills", SpillKind::sort));
}

}  // namespace aiobench
