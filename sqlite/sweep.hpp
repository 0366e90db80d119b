// Reads all of a stretch of the file, for as long as SQLite goes forward through much of it.
//
// Prefetching just the pages of a scan takes a small request for each few of them, and hides from
// the kernel that they form a run. A stream over all of them moves several times as many bytes in
// the same time, and needs no look at the trees.
//
// But if SQLite wants only some, copying the others takes longer than a prompt device does. Its
// own reads then keep the kernel's read-ahead going, as under the stock VFS, unless that is slow.
#pragma once

#include <pageio/read_stream.hpp>

#include <chrono>

#include "sqlite/cache.hpp"

namespace pageio_sqlite {

// For one thread at a time.
class Sweep {
 public:
  explicit Sweep(const Cache& cache) : cache_(cache) {}

  [[nodiscard]] bool is_on() const { return mode_ != Mode::off; }
  [[nodiscard]] bool is_left_to_kernel() const { return mode_ == Mode::left_to_kernel; }
  // Call it before each read while it is on, and otherwise before each that is not a plain hit.
  // `is_cold` says that recent reads have needed the device.
  void before_read(pageio::BlockNumber block, bool is_cold);
  void stop();

 private:
  enum class Mode : std::uint8_t { off, streaming, left_to_kernel };

  [[nodiscard]] bool is_kernel_slow() const;
  void start_stream();
  void begin_stretch(pageio::BlockNumber block);
  void judge_stretch(bool is_cold);

  const Cache& cache_;
  Mode mode_ = Mode::off;
  pageio::BlockNumber last_ = 0;
  pageio::ReadStream stream_;
  pageio::BlockNumber next_ = 0;  // The stream's, or where the kernel took over.
  std::chrono::steady_clock::time_point left_at_;

  // These concern the present stretch.
  pageio::BlockNumber first_ = 0;
  pageio::BlockNumber front_ = 0;
  std::uint64_t near_reads_ = 0;
  std::uint64_t stray_reads_ = 0;
};

}  // namespace pageio_sqlite
