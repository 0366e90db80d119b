// One file's IoStats, in a form that is small until the file has been used a good deal. A histogram
// takes 2.5 KiB, and a pool may have tens of thousands of files.
#pragma once

#include <pageio/stats.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <new>

namespace pageio::detail {

// Keeps its first latencies as they are, and makes a histogram only when there are more.
class LazyHistogram {
 public:
  // If there is no memory for the histogram, the sample is lost.
  void add(std::chrono::nanoseconds latency) noexcept {
    for (std::chrono::nanoseconds& place : first_) {
      if (place != unused) continue;
      place = latency;
      return;
    }
    if (!rest_) rest_.reset(new (std::nothrow) LatencyHistogram);
    if (rest_) rest_->add(latency);
  }

  [[nodiscard]] LatencyHistogram histogram() const {
    LatencyHistogram all = rest_ ? *rest_ : LatencyHistogram();
    for (const std::chrono::nanoseconds latency : first_) {
      if (latency != unused) all.add(latency);
    }
    return all;
  }

 private:
  static constexpr std::chrono::nanoseconds unused = std::chrono::nanoseconds::min();

  std::array<std::chrono::nanoseconds, 2> first_{unused, unused};
  std::unique_ptr<LatencyHistogram> rest_;
};

// It has the members of IoStats. Only IoCounters looks inside, under a mutex of its own.
struct FileIoTotals {
  [[nodiscard]] IoStats stats() const {
    return {.reads = reads,
            .bytes_read = bytes_read,
            .writes = writes,
            .bytes_written = bytes_written,
            .retries = retries,
            .pages_offloaded = pages_offloaded,
            .read_latency = read_latency.histogram(),
            .write_latency = write_latency.histogram(),
            .syncs = syncs,
            .failures = failures,
            .reads_cancelled = reads_cancelled};
  }

  std::uint64_t id = 0;  // Of the file. It chooses that mutex.
  std::uint64_t reads = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t writes = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t retries = 0;
  std::uint64_t pages_offloaded = 0;
  LazyHistogram read_latency{};
  LazyHistogram write_latency{};
  std::uint64_t syncs = 0;
  std::uint64_t failures = 0;
  std::uint64_t reads_cancelled = 0;
};

}  // namespace pageio::detail
