// How many blocks a stream looks ahead.
//
// It grows with every read until reads can merge in full. Past that it doubles only when the
// consumer really waited, and it decays only after a long run of hits. It never grows past twice
// what has been consumed, which bounds what a scan that stops early has read in vain. If
// all blocks are known to be needed, nothing is read in vain, and any read takes it to its limit.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pageio::detail {

class LookAheadDistance {
 public:
  LookAheadDistance(std::uint32_t limit, std::uint32_t combine_pages, bool all_needed)
      : limit_(limit), combine_pages_(combine_pages), all_needed_(all_needed) {}

  // 1 means no look-ahead.
  [[nodiscard]] std::uint32_t blocks() const { return blocks_; }

  // How many blocks to plan at once, in a window of `size`. Whole merged reads, where they fit.
  [[nodiscard]] std::uint32_t step(std::uint32_t size) const {
    if (size < 2 * combine_pages_) return std::max(size / 2, 1U);
    return std::max(size / 4 / combine_pages_, 1U) * combine_pages_;
  }

  void on_read(bool waited) {
    if (all_needed_) blocks_ = static_cast<std::uint32_t>(limit_);
    if (!waited && blocks_ >= 2 * combine_pages_) return;
    const std::uint64_t earned = (2 * consumed_) + first_distance;
    const std::uint64_t wanted = std::max(2 * blocks_, first_distance);
    blocks_ = std::max(blocks_, static_cast<std::uint32_t>(std::min({wanted, earned, limit_})));
  }

  void on_page(bool hit) {
    ++consumed_;
    hits_in_a_row_ = hit ? hits_in_a_row_ + 1 : 0;
    if (hits_in_a_row_ > (4 * blocks_) + 64) {
      hits_in_a_row_ = 0;
      back_off();
    }
  }

  void back_off() { blocks_ = std::max(blocks_ / 2, 1U); }

  // A run that left reads unused says how long the next is likely to be.
  void on_reset(bool left_reads) {
    if (left_reads && !all_needed_) {
      blocks_ = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(consumed_, 1, blocks_));
    }
    consumed_ = 0;
  }

 private:
  static constexpr std::uint32_t first_distance = 4;

  std::uint64_t limit_;
  std::uint32_t combine_pages_;
  bool all_needed_;
  std::uint32_t blocks_ = 1;
  std::uint32_t hits_in_a_row_ = 0;
  std::uint64_t consumed_ = 0;
};

}  // namespace pageio::detail
