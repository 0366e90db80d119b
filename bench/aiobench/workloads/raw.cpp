#include "aiobench/workloads/raw.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>

#include "aiobench/base/random.hpp"
#include "aiobench/measure/method_tap.hpp"
#include "aiobench/workloads/common/client.hpp"

namespace aiobench {
namespace {

// Drives the method of an idle pool, with the pool's memory.
class RawDriver {
 public:
  RawDriver(const Config& config, const DataFile& data, const MethodTap& tap, std::uint64_t seed)
      : config_(config),
        data_(data),
        tap_(tap),
        seed_(seed),
        flights_(std::min(raw_depth(config), config.blocks)) {
    for (std::uint32_t slot = 0; slot < flights_.size(); ++slot) {
      flights_[slot].segment = {slot * config.block_bytes, config.block_bytes};
      fill_page(tap.memory.subspan(slot * config.block_bytes, config.block_bytes), slot);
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

 private:
  struct Flight {
    pageio::IoSegment segment;
    pageio::IoRequest request;
    std::chrono::steady_clock::time_point start;
  };

  void prepare(std::uint32_t slot) {
    const Scan scan = config_.scan;
    const std::uint64_t bits = random_bits(seed_, started_);
    const std::uint64_t place =
        scan == Scan::seqread || scan == Scan::seqwrite ? started_ : bits >> 1;
    const bool reading =
        scan == Scan::randrw ? bits % 2 == 0 : scan == Scan::randread || scan == Scan::seqread;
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
  const MethodTap& tap_;
  const std::uint64_t seed_;
  std::vector<Flight> flights_;  // By slot.
  std::vector<pageio::IoRequest> batch_;
  std::deque<pageio::RequestId> order_;  // The oldest first. Some have finished.
  std::uint32_t started_ = 0;
};

}  // namespace

pageio::Result<Measurement> measure_raw(const Config& config, const DataFile& data,
                                        const pageio::IoOptions& io, std::uint64_t seed) {
  MethodTap tap;
  const pageio::Result<Rig> rig = Rig::open(config, data, tap.on(io));
  if (!rig) return rig.error();
  RawDriver driver(config, data, tap, seed);
  Measurement run;
  const pageio::WorkerStats before = rig->pool.stats().workers;
  time_on_this_thread(run, [&] { driver.run(run); });
  const pageio::WorkerStats after = rig->pool.stats().workers;
  run.cpu += after.cpu_time - before.cpu_time;
  run.workers_peak = after.peak;
  return run;
}

}  // namespace aiobench
