// Goes through the pages that one file has in the pool.
#pragma once

#include <functional>
#include <limits>

#include "buffer/frame_store.hpp"

namespace pageio::detail {

// For a range of blocks that goes on to the end of any file.
inline constexpr BlockNumber no_end = std::numeric_limits<BlockNumber>::max();

struct LsnRange {
  Lsn oldest = no_lsn;
  Lsn newest = 0;
};

// Thread-safe.
class FilePages {
 public:
  FilePages(FrameStore& store, const OpenFile& file) : store_(store), file_(file) {}

  // These three concern the pages that are dirty or being written, and cost only as much.
  [[nodiscard]] LsnRange lsns();
  // With an LSN, only those whose oldest change is no later.
  void add_dirty_to(std::vector<FrameSnapshot>& pages, Lsn up_to = no_lsn);
  // The same without allocating. It calls `visit` for a few at a time, and holds no lock then.
  void for_dirty(Lsn up_to, const std::function<void(std::span<FrameSnapshot>)>& visit);

  // One from `first` on that is pinned.
  [[nodiscard]] std::optional<BlockNumber> find_pinned(BlockNumber first);

  // These two drop pages, and return the frame of one that had to stay, or null.

  // Those that are clean and not in use.
  Frame* drop_clean() {
    return drop(0, no_end, state::reading | state::writing | state::pins | state::dirty);
  }
  // Those from `first` up to `end` whose words have no obstacle. The caller has closed or shortened
  // the file, so that they cannot come back.
  Frame* drop(BlockNumber first, BlockNumber end,
              FrameState obstacles = state::reading | state::writing);

 private:
  using Partition = FrameStore::Partition;
  class Walk;

  template <class Visit>
  void for_each(BlockNumber first, BlockNumber end, Visit visit);

  FrameStore& store_;
  const OpenFile& file_;
};

}  // namespace pageio::detail
