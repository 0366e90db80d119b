// Which blocks one read may cover.
#pragma once

#include <pageio/read_stream.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "file/open_file.hpp"

namespace pageio::detail {

struct MergeLimits {
  static MergeLimits of(const StreamOptions& options, std::size_t page_bytes) {
    const auto pages = [&](std::size_t bytes) {
      return static_cast<std::uint32_t>(
          std::min<std::size_t>(bytes / page_bytes, max_request_pages));
    };
    return {.combine_pages = std::max(pages(options.combine_limit_bytes), 1U),
            .gap_pages = pages(options.max_gap_bytes)};
  }

  std::uint32_t combine_pages = 1;
  std::uint32_t gap_pages = 0;
};

// For one pass over sorted blocks, on one thread.
class MergeRule {
 public:
  MergeRule(const Io& io, MergeLimits limits) : io_(io), limits_(limits) {}

  // Whether a read of the blocks from `first` to `last` should go on to `next`.
  bool goes_on(const OpenFile& file, BlockNumber first, BlockNumber last, BlockNumber next) {
    if (next - first >= limits_.combine_pages) return false;
    const std::uint64_t gap = next - last - 1;
    if (gap == 0 || gap > limits_.gap_pages) return gap == 0;
    // From the page cache, copying a gap costs more than the request that it saves.
    if (std::exchange(asked_, &file) != &file)
      gaps_pay_ = io_.reads_reach_device(file.target().file);
    return gaps_pay_;
  }

 private:
  const Io& io_;
  const MergeLimits limits_;
  const OpenFile* asked_ = nullptr;
  bool gaps_pay_ = false;
};

}  // namespace pageio::detail
