// How the frames are divided among partitions.
//
// They are dealt out in chunks, so that a merged read gets neighbouring memory, and so that a pool
// fills from its beginning whichever partitions are used.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "buffer/frame.hpp"
#include "file/partition_set.hpp"

namespace pageio::detail {

class Partitioning {
 public:
  static constexpr std::uint32_t chunk_frames = 16;

  // The number of partitions never changes. So it follows the pool's greatest size, as far as each
  // has an eighth of its least size at first.
  Partitioning(std::uint32_t frames, std::uint32_t max_frames)
      : count_(
            std::clamp(std::bit_floor(std::min(max_frames / min_frames, frames / (min_frames / 8))),
                       1U, max_partitions)) {}

  [[nodiscard]] std::uint32_t count() const { return count_; }  // A power of two.

  // Those that have any of a pool of `frames`.
  [[nodiscard]] std::uint64_t in_use(std::uint32_t frames) const {
    return ~std::uint64_t{0} >> (64 - std::min(count_, (frames + chunk_frames - 1) / chunk_frames));
  }

  [[nodiscard]] std::uint32_t partition_of(FrameId id) const {
    return (id / chunk_frames) & (count_ - 1);
  }

  [[nodiscard]] FrameId nth_frame_of(std::uint32_t partition, std::uint32_t n) const {
    return (((n / chunk_frames * count_) + partition) * chunk_frames) + (n % chunk_frames);
  }

  [[nodiscard]] std::uint32_t size_of(std::uint32_t partition, std::uint32_t frames) const {
    const std::uint32_t round = chunk_frames * count_;
    const std::uint32_t rest = frames % round;
    return (frames / round * chunk_frames) +
           std::min(rest - std::min(rest, partition * chunk_frames), chunk_frames);
  }

 private:
#ifdef PAGEIO_SIMULATION  // Its pools are tiny, and should have several partitions too.
  static constexpr std::uint32_t min_frames = chunk_frames;
#else  // In smaller partitions, replacement would have too little to choose from.
  static constexpr std::uint32_t min_frames = 512;
#endif

  std::uint32_t count_;
};

}  // namespace pageio::detail
