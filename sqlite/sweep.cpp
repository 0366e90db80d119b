#include "sqlite/sweep.hpp"

#include <algorithm>

namespace pageio_sqlite {
namespace {

constexpr std::size_t request_bytes = std::size_t{512} << 10;
constexpr std::uint64_t stretch_pages = 512;
constexpr std::uint64_t near_pages = 128;  // To the furthest one so far.

// Pages that were freed and used again lie anywhere, and come in bursts.
constexpr std::uint64_t burst_pages = 256;

// At this latency, the usual read-ahead of the kernel still fetches about a gigabyte a second.
constexpr auto prompt_latency = std::chrono::microseconds(250);

}  // namespace

// SQLite asks again for a copy of a page that it could not have in place.
void Sweep::before_read(pageio::BlockNumber block) {
  if (std::exchange(last_, block) == block) return;
  if (block + near_pages < front_ || block > front_ + near_pages) {
    if (++stray_reads_ <= near_reads_ + (is_on() ? burst_pages : 0)) return;
    stop();
    begin_stretch(block);
  }
  ++near_reads_;
  front_ = std::max(front_, block);
  if (front_ - first_ >= stretch_pages) judge_stretch();
  for (; mode_ == Mode::streaming && next_ <= block; ++next_) {
    const std::uint64_t misses = stream_.stats().misses;
    const auto page = stream_.next();
    cache_.pages_swept += stream_.stats().misses - misses;
    if (!page || !*page) stop();
  }
}

// A stray page of a buffered file has mostly been swept before, and is in the kernel's page cache.
// With direct I/O it is a wait for the device, and no page that is read in vain comes for free.
void Sweep::judge_stretch() {
  const std::uint64_t pages = front_ - first_;
  const bool pays = cache_.is_direct
                        ? 4 * near_reads_ >= 3 * pages && 32 * stray_reads_ <= near_reads_
                        : (is_on() ? 8 : 5) * near_reads_ >= pages;
  if (!pays) stop();
  if (pays && !is_on()) start(/*is_sparse=*/3 * near_reads_ < pages);
  begin_stretch(front_);
}

void Sweep::start(bool is_sparse) {
  next_ = front_;
  const auto rest = pageio::BlockRange::between(next_, std::max(next_, cache_.file.block_count()));
  if (is_sparse && cache_.file.stats().device.quiet_read_latency < prompt_latency) {
    mode_ = Mode::left_to_kernel;
  } else if (auto started = cache_.file.stream(rest, {.combine_limit_bytes = request_bytes})) {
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
