#pragma once

#include <pageio/error.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace pageio::detail {

using TapeIndex = std::uint64_t;  // The position of a block in its tape.

// Where in the file a tape's blocks are, in 16 bytes for each run of neighbours. Not thread-safe.
class BlockMap {
 public:
  struct Run {
    BlockNumber first;
    std::uint64_t count;
  };

  [[nodiscard]] TapeIndex size() const { return extents_.empty() ? 0 : extents_.back().end; }

  // The block at `index`, and those that follow it in both the tape and the file.
  [[nodiscard]] Run run_from(TapeIndex index) const {
    const Extent& extent = *std::ranges::upper_bound(extents_, index, {}, &Extent::end);
    return {extent.end_block - (extent.end - index), extent.end - index};
  }

  // After this, one `push_back` cannot throw.
  void make_room() {
    if (extents_.size() == extents_.capacity()) extents_.reserve((2 * extents_.size()) + 1);
  }

  void push_back(BlockNumber block) {
    if (extents_.empty() || extents_.back().end_block != block) extents_.push_back({size(), block});
    ++extents_.back().end;
    ++extents_.back().end_block;
  }

 private:
  struct Extent {
    TapeIndex end;
    BlockNumber end_block;
  };

  std::vector<Extent> extents_;
};

}  // namespace pageio::detail
