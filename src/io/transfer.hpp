// One request, from the moment it is built until its owner has the outcome.
//
// Invariant 5: a page that fails verification is never served, and it fails alone.
// Invariant 6: every I/O error reaches a caller. Short transfers and passing failures are retried
// here, once for all methods, with a bound.
#pragma once

#include <pageio/io_method.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <system_error>

#include "request/segments.hpp"

namespace pageio::detail {

// Attempts in a row that move no byte, after which a request fails.
inline constexpr std::uint32_t max_fruitless_attempts = 16;

// An errno or one of pageio's codes, small enough to keep in a frame.
class IoError {
 public:
  IoError() = default;
  explicit IoError(int number) : value_(number) {}
  IoError(Errc code) : value_(-static_cast<int>(code)) {}

  static IoError of(std::error_code code) {
    const bool is_errno = code.category() == std::generic_category();
    return IoError(is_errno ? code.value() : -code.value());
  }

  // Of a read that was withdrawn before it began. No caller gets it: the page is read again.
  static IoError cancelled() { return IoError(std::numeric_limits<int>::max()); }

  friend bool operator==(IoError, IoError) = default;
  explicit operator bool() const { return value_ != 0; }
  [[nodiscard]] std::error_code code() const {
    if (value_ < 0) return static_cast<Errc>(-value_);
    return {value_, std::generic_category()};
  }

 private:
  int value_ = 0;
};

class Device;
class FileCounters;

// What requests need to know about their file.
struct IoTarget {
  IoFile file{};
  Checksum checksum{};
  BlockNumber first_block = 0;  // What the checksum calls block 0.
  std::uint32_t page_bytes = 0;
  std::uint32_t alignment_bytes = 1;  // Where a short transfer can go on.
  FileCounters* counters = nullptr;   // Io counts the file's requests here too.
  Device* device = nullptr;           // Only files of pages and of tapes have one.
};

// One thread at a time owns a transfer: its builder, then whoever holds its completion.
class Transfer {
 public:
  // `offset` is in the file; for a resize it is the new size.
  void start(IoOperation operation, const IoTarget& target, std::uint64_t offset);

  // These append the file's next page, at an offset in the shared memory. A gap's is not wanted.
  void add_page(std::uint64_t memory_offset);
  void add_gap(std::uint64_t memory_offset);

  // These set the hints of the same names in IoRequest.
  void mark_sequential() { sequential_ = true; }
  void mark_demand() { is_demand_ = true; }
  void mark_data_only() { data_only_ = true; }

  // Stamps the checksums of a write, which is otherwise left to the method.
  void stamp(std::span<std::byte> memory);
  void mark_stamped() { stamped_ = true; }

  // What remains to be done. The request refers to this object.
  IoRequest next_request(RequestId id);

  // Takes in the completion of that request. False if there must be another attempt.
  bool advance(const IoCompletion& completion, std::span<const std::byte> memory);

  // In place of `advance`, for a request that the method has given back. What earlier attempts
  // have read is not verified, so it does not count.
  void cancel() {
    io_error_ = IoError::cancelled();
    done_bytes_ = 0;
  }

  // EAGAIN means that something is full, which takes time to pass. The pause doubles from 64
  // microseconds to 65 milliseconds, so all the attempts together outlast a third of a second.
  [[nodiscard]] std::chrono::microseconds pause_after_eagain() const {
    return std::chrono::microseconds(32 << std::min(fruitless_attempts_, 11U));
  }

  [[nodiscard]] const IoTarget& target() const { return *target_; }

  [[nodiscard]] IoOperation operation() const { return operation_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] std::uint64_t total_bytes() const {
    return std::uint64_t{page_count_} * page_bytes_;
  }
  [[nodiscard]] std::uint32_t wanted_count() const {
    return static_cast<std::uint32_t>(wanted_.count());
  }

  // The outcome, once `advance` has returned true.
  [[nodiscard]] IoError io_error() const { return io_error_; }
  [[nodiscard]] bool failed() const { return io_error_ || damaged_.any() || unreadable_.any(); }
  [[nodiscard]] std::uint64_t done_bytes() const { return done_bytes_; }
  [[nodiscard]] std::uint32_t retries() const { return attempts_ - 1; }
  [[nodiscard]] bool offloaded() const { return offloaded_; }
  [[nodiscard]] bool is_demand_on_device() const {
    return is_demand_ && (target_->file.direct || missed_cache_) && attempts_ == 1 && !io_error_;
  }

  // Calls `visit(memory_offset, io_error)` for each wanted page.
  template <class Visit>
  void for_each_outcome(Visit visit) const {
    const std::uint64_t done_pages = done_bytes_ / page_bytes_;
    for_each_page(segments(), page_bytes_, [&](std::uint32_t index, std::uint64_t offset) {
      if (!wanted_[index]) return;
      IoError verdict = damaged_[index] ? Errc::corrupt_page : IoError();
      if (unreadable_[index]) verdict = IoError(EIO);
      visit(offset, index < done_pages ? verdict : io_error_);
    });
  }

 private:
  [[nodiscard]] std::span<const IoSegment> segments() const {
    return std::span(segments_).first(segment_count_);
  }
  [[nodiscard]] PageChecks checks(PageSet pages) const;
  bool apply_completion(const IoCompletion& completion);
  bool apply_error(int error);

  const IoTarget* target_;  // May be gone as soon as the owner has seen the last page's outcome.
  IoOperation operation_;
  bool stamped_;
  bool offloaded_;
  bool sequential_;
  bool data_only_;
  bool is_demand_;
  bool missed_cache_;
  bool page_by_page_;  // After a merged read gave EIO.
  std::uint32_t page_bytes_;
  std::uint32_t page_count_;
  std::uint32_t segment_count_;
  std::uint32_t attempts_;
  std::uint32_t fruitless_attempts_;
  IoError io_error_;
  std::uint64_t offset_;
  std::uint64_t done_bytes_;
  PageSet wanted_;
  PageSet damaged_;
  PageSet unreadable_;
  IoSegment rest_;  // Of the segment in which a short transfer stopped.
  std::array<IoSegment, max_request_pages> segments_;
};

}  // namespace pageio::detail
