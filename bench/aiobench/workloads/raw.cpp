// The workloads that measure the device: unmerged requests of one block, kept at a fixed depth.
#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>

#include "aiobench/base/random.hpp"
#include "aiobench/measure/method_tap.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/rig.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

struct RequestMix {
  enum class Offsets : std::uint8_t { random, sequential };
  enum class Operations : std::uint8_t { reads, writes, both };

  Offsets offsets;
  Operations operations;
};

// Drives the method of an idle pool, with the pool's memory.
class RawDriver {
 public:
  RawDriver(const RunContext& context, RequestMix mix, const MethodTap& tap)
      : config_(context.config),
        data_(context.data),
        mix_(mix),
        tap_(tap),
        seed_(context.seed + context.earlier_runs),
        flights_(std::min(queue_depth(config_), config_.blocks)) {
    for (std::uint32_t slot = 0; slot < flights_.size(); ++slot) {
      flights_[slot].segment = {slot * config_.block_bytes, config_.block_bytes};
      fill_page(tap.memory.subspan(slot * config_.block_bytes, config_.block_bytes), slot);
    }
  }

  void run(Measurement& result) {
    for (std::uint32_t slot = 0; slot < flights_.size(); ++slot) prepare(slot);
    std::array<pageio::IoCompletion, 64> room;
    for (;;) {
      if (!batch_.empty()) tap_.method->submit(batch_);
      batch_.clear();
      while (!order_.empty() && flights_[order_.front().slot].request.id != order_.front()) {
        order_.pop_front();
      }
      if (order_.empty()) return;
      std::size_t count = tap_.method->poll(room);
      if (count == 0) count = tap_.method->wait(order_.front(), room);
      for (const pageio::IoCompletion& done : std::span(room).first(count)) {
        finish(done, result);
        if (started_ < config_.blocks && result.errors.empty()) prepare(done.id.slot);
      }
    }
  }

  void sync(Measurement& result) const {
    const pageio::IoRequest request{
        .operation = pageio::IoOperation::sync, .file = tap_.file, .data_only = true};
    if (const int error = pageio::perform(request, tap_.memory).error) {
      result.errors.emplace_back(std::error_code(error, std::generic_category()),
                                 pageio::Error::Context{.operation = "sync", .path = data_.path});
    }
  }

 private:
  struct Flight {
    pageio::IoSegment segment;
    pageio::IoRequest request;
    std::chrono::steady_clock::time_point start;
  };

  void prepare(std::uint32_t slot) {
    using enum RequestMix::Operations;
    const std::uint64_t bits = random_bits(seed_, started_);
    const std::uint64_t place =
        mix_.offsets == RequestMix::Offsets::sequential ? started_ : bits >> 1;
    const bool reading = mix_.operations == both ? bits % 2 == 0 : mix_.operations == reads;
    Flight& flight = flights_[slot];
    flight.request = {.id = {.slot = slot, .serial = ++started_},
                      .operation = reading ? pageio::IoOperation::read : pageio::IoOperation::write,
                      .file = tap_.file,
                      .offset = place % (data_.bytes / config_.block_bytes) * config_.block_bytes,
                      .bytes = config_.block_bytes,
                      .segments = std::span(&flight.segment, 1)};
    flight.start = std::chrono::steady_clock::now();
    batch_.push_back(flight.request);
    order_.push_back(flight.request.id);
  }

  void finish(const pageio::IoCompletion& done, Measurement& result) {
    Flight& flight = flights_[done.id.slot];
    flight.request.id.serial = 0;
    const bool reading = flight.request.operation == pageio::IoOperation::read;
    ++result.misses;
    ++(reading ? result.reads : result.writes);
    (reading ? result.bytes_read : result.bytes_written) += done.bytes;
    (reading ? result.read_latency : result.write_latency)
        .add(std::chrono::steady_clock::now() - flight.start);
    if (done.offloaded) ++result.pages_offloaded;
    if (done.bytes == config_.block_bytes) return;
    result.errors.emplace_back(
        std::error_code(done.error != 0 ? done.error : EIO, std::generic_category()),
        pageio::Error::Context{.operation = reading ? "read" : "write", .path = data_.path});
  }

  const Config& config_;
  const DataFile& data_;
  const RequestMix mix_;
  const MethodTap& tap_;
  const std::uint64_t seed_;
  std::vector<Flight> flights_;  // By slot.
  std::vector<pageio::IoRequest> batch_;
  std::deque<pageio::RequestId> order_;  // The oldest first. Some have finished.
  std::uint32_t started_ = 0;
};

class Raw final : public Workload {
 public:
  Raw(std::string_view name, std::string_view noun, RequestMix mix)
      : Workload({.name = name,
                  .noun = noun,
                  .storage = Storage::shared_scratch_file,
                  .cache_states = CacheStates::none,
                  .parameters = {"blocks"},
                  .measures = Measures::iops,
                  .chart_axis = "block_size"}),
        mix_(mix) {}

  void constrain(Config& config) const override {
    config.checksum = pageio::Checksum::Algorithm::none;
    config.clients = 1;
  }

  // The pool only lends its memory. A smaller one would not get huge pages.
  [[nodiscard]] std::uint64_t pool_bytes(const Config& config,
                                         const AccessPattern& /*pattern*/) const override {
    return std::max<std::uint64_t>(queue_depth(config), pageio::min_pool_pages) *
               config.block_bytes +
           pageio::system_huge_page_bytes();
  }

  [[nodiscard]] pageio::Result<Measurement> run(const RunContext& context) const override {
    MethodTap tap;
    tap.takes_completions = true;
    const pageio::Result<Rig> rig = Rig::open(context.config, context.data, tap.on(context.io));
    if (!rig) return rig.error();
    RawDriver driver(context, mix_, tap);
    Measurement result;
    const pageio::WorkerStats before = rig->pool.stats().workers;
    time_on_this_thread(result, [&] {
      driver.run(result);
      // Without this, writes would have gone no further than a cache.
      if (result.writes > 0) result.checkpoint = time_of([&] { driver.sync(result); });
    });
    const pageio::WorkerStats after = rig->pool.stats().workers;
    result.cpu += after.cpu_time - before.cpu_time;
    result.workers_peak = after.peak;
    return result;
  }

 private:
  RequestMix mix_;
};

}  // namespace

void register_raw(Workloads& all) {
  using enum RequestMix::Offsets;
  using enum RequestMix::Operations;
  const auto add = [&](std::string_view name, std::string_view noun, RequestMix mix) {
    all.push_back(std::make_unique<Raw>(name, noun, mix));
  };
  add("randread", "random reads", {random, reads});
  add("randwrite", "random writes", {random, writes});
  add("randrw", "mixed random reads and writes", {random, both});
  add("seqread", "sequential reads", {sequential, reads});
  add("seqwrite", "sequential writes", {sequential, writes});
}

}  // namespace aiobench
