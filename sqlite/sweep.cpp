#include "sqlite/sweep.hpp"

#include <algorithm>

namespace pageio_sqlite {
namespace {

constexpr std::size_t request_bytes = std::size_t{512} << 10;
constexpr std::uint64_t stretch_pages = 512;
constexpr std::uint64_t near_pages = 128;  // To the furthest one so far.

// Pages that were freed and used again lie anywhere, and come in bursts.
constexpr std::uint64_t burst_pages = 256;

// Where the kernel's read-ahead fetches less, it is too shallow for the device.
constexpr double least_bytes_per_second = 200e6;

}  // namespace

// SQLite asks again for a copy of a page that it could not have in place.
void Sweep::before_read(pageio::BlockNumber block, bool is_cold) {
  if (std::exchange(last_, block) == block) return;
  if (block + near_pages < front_ || block > front_ + near_pages) {
    if (++stray_reads_ <= near_reads_ + (is_on() ? burst_pages : 0)) return;
    stop();
    begin_stretch(block);
  }
  ++near_reads_;
  front_ = std::max(front_, block);
  if (front_ - first_ >= stretch_pages) judge_stretch(is_cold);
  for (; mode_ == Mode::streaming && next_ <= block; ++next_) {
    const std::uint64_t misses = stream_.stats().misses;
    const auto page = stream_.next();
    cache_.pages_swept += stream_.stats().misses - misses;
    if (!page || !*page) stop();
  }
}

// A stray page of a buffered file has mostly been swept before, and is in the kernel's page cache.
// With direct I/O it is a wait for the device, and no page that is read in vain comes for free.
void Sweep::judge_stretch(bool is_cold) {
  const std::uint64_t pages = front_ - first_;
  const bool pays = cache_.is_direct
                        ? 4 * near_reads_ >= 3 * pages && 32 * stray_reads_ <= near_reads_
                        : (is_on() ? 8 : 5) * near_reads_ >= pages;
  if (!pays) stop();
  if (pays && !is_on() && 4 * near_reads_ < 3 * pages) {
    if (is_cold) mode_ = Mode::left_to_kernel;  // Else plain misses bring in just what is wanted.
    next_ = front_;
    left_at_ = std::chrono::steady_clock::now();
  } else if (pays && (!is_on() || (is_left_to_kernel() && is_kernel_slow()))) {
    start_stream();
  }
  begin_stretch(front_);
}

bool Sweep::is_kernel_slow() const {
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - left_at_;
  return static_cast<double>((front_ - next_) * cache_.pool->page_bytes) <
         least_bytes_per_second * time.count();
}

void Sweep::start_stream() {
  next_ = front_;
  const auto rest = pageio::BlockRange::between(next_, std::max(next_, cache_.file.block_count()));
  if (auto started = cache_.file.stream(rest, {.combine_limit_bytes = request_bytes})) {
    stream_ = *std::move(started);
    mode_ = Mode::streaming;
  }
}

void Sweep::begin_stretch(pageio::BlockNumber block) {
  first_ = front_ = block;
  near_reads_ = stray_reads_ = 0;
}

void Sweep::stop() {
  if (std::exchange(mode_, Mode::off) == Mode::streaming) stream_ = {};
}

}  // namespace pageio_sqlite
