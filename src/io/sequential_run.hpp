#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace pageio::detail {

// Follows the reads of one stream or tape, and tells when to leave them to the kernel's read-ahead.
//
// That serves a buffered file with far less CPU time than advice: it fills the page cache in large
// folios, where POSIX_FADV_WILLNEED takes a page at a time. But it overshoots the end of a run by
// up to twice its window, which can be many megabytes. And the usual window is far too small for a
// device that answers late. So only a long run is left to it, and only while the reader seldom
// waits.
class SequentialRun {
 public:
  static constexpr std::uint64_t long_run_bytes = std::uint64_t{32} << 20;

  // `reads_on` says that the reader is known to want what follows its runs, for at least that long.
  // It then has only to show that its reads leave no holes.
  explicit SequentialRun(bool reads_on = false)
      : min_bytes_(reads_on ? trial_bytes : long_run_bytes) {}

  // Counts the next read, and gives its IoRequest::sequential.
  bool add(std::uint64_t file_id, std::uint64_t offset, std::uint64_t bytes) {
    if (std::exchange(file_id_, file_id) != file_id || offset != end_) start_ = offset;
    end_ = offset + bytes;
    return offset - start_ >= min_bytes_;
  }

  // The reader has come to the end of a read, or waited for part of one.
  void note_wait(std::uint64_t bytes, std::chrono::nanoseconds waited) {
    arrived_bytes_ += bytes;
    if (credit_.count() < 0) return;
    credit_ = std::min(credit_ + std::chrono::nanoseconds(bytes * 3 / 4), most_credit) -
              std::min(waited, most_for_a_wait);
  }

  // Whether a trial's worth of the reads that could be left to the kernel has arrived.
  [[nodiscard]] bool is_past_trial(std::uint64_t bytes_in_flight) const {
    return end_ - start_ >= min_bytes_ + trial_bytes + bytes_in_flight;
  }
  [[nodiscard]] bool reads_on() const { return min_bytes_ == trial_bytes; }
  [[nodiscard]] bool has_prompt_device() const {
    return arrived_bytes_ >= trial_bytes / 2 && credit_.count() >= 0;
  }

 private:
  static constexpr std::uint64_t trial_bytes = std::uint64_t{1} << 20;
  // Each byte earns about what advice would cost for it, twice over. Each wait spends that.
  static constexpr std::chrono::nanoseconds first_credit = std::chrono::milliseconds(2);
  static constexpr std::chrono::nanoseconds most_credit = std::chrono::milliseconds(20);
  // Any device stalls now and then. Only many waits show that the kernel's window is too small.
  static constexpr std::chrono::nanoseconds most_for_a_wait = std::chrono::milliseconds(1);

  std::uint64_t min_bytes_;
  std::uint64_t file_id_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t arrived_bytes_ = 0;
  std::chrono::nanoseconds credit_ = first_credit;
};

}  // namespace pageio::detail
