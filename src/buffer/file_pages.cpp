#include "buffer/file_pages.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/scope_exit.hpp"

namespace pageio::detail {

using namespace state;

// Goes through one kind of a file's lists, in slices. It takes the partitions in turn, so that
// those who wait for one's mutex get it between two slices. It meets every frame that is in a list
// from the walk's start to its end, and perhaps others.
class FilePages::Walk {
 public:
  static constexpr std::size_t slice_frames = 64;

  Walk(FrameStore& store, const OpenFile& file, IndexList FileLists::Lists::* kind,
       std::uint64_t partitions)
      : store_(store), file_(file), kind_(kind), unfinished_(partitions) {}
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;
  ~Walk() {
    for (std::uint64_t open = begun_ & unfinished_; open != 0; open &= open - 1) {
      const std::uint32_t number = PartitionSet::first_from(0, open);
      Partition& partition = store_.partition(number);
      const os::Lock lock(partition.mutex);
      if (IndexList* list = list_in(partition)) list->remove(bookmarks_[number]);
    }
  }

  [[nodiscard]] bool has_ended() const { return unfinished_ == 0; }

  // Calls `visit(partition, id)` under the partition's mutex. That may drop the frame's page.
  template <class Visit>
  void next_slice(Visit visit) {
    const std::uint32_t number = PartitionSet::first_from(next_, unfinished_);
    const std::uint64_t bit = std::uint64_t{1} << number;
    next_ = number + 1;
    Partition& partition = store_.partition(number);
    IndexList::Bookmark& bookmark = bookmarks_[number];

    const os::Lock lock(partition.mutex);
    // If the file's lists have gone since the last slice, they were empty, and so the bookmark is
    // at the end. It is then in none of those that may have been made anew.
    if (IndexList* list = list_in(partition)) {
      if ((begun_ & bit) == 0) list->add(bookmark);
      begun_ |= bit;
      for (std::size_t i = 0; i < slice_frames && bookmark.index != no_index; ++i) {
        visit(partition, std::exchange(bookmark.index, list->next(bookmark.index)));
      }
      if (bookmark.index != no_index) return;
      list->remove(bookmark);
    }
    unfinished_ &= ~bit;
  }

 private:
  [[nodiscard]] IndexList* list_in(Partition& partition) const REQUIRES(partition.mutex) {
    FileLists::Lists* lists = partition.files.find(file_.id);
    return lists != nullptr ? &(lists->*kind_) : nullptr;
  }

  FrameStore& store_;
  const OpenFile& file_;
  IndexList FileLists::Lists::* const kind_;
  std::uint64_t unfinished_;
  std::uint64_t begun_ = 0;
  std::uint32_t next_ = 0;
  std::array<IndexList::Bookmark, max_partitions> bookmarks_;
};

LsnRange FilePages::lsns() {
  LsnRange range;
  const bool latches_note_lsns = store_.log().is_in_use();
  Walk walk(store_, file_, &FileLists::Lists::dirty, file_.with_dirty.members());
  while (!walk.has_ended()) {
    walk.next_slice([&](Partition& /*partition*/, FrameId id) {
      const PageLsns& lsns = store_.lsns_of(store_.frames()[id]);
      range = {std::min(range.oldest, lsns.oldest()), std::max(range.newest, lsns.newest.load())};
      // Its holder may have appended the engine's first record.
      if (!latches_note_lsns && store_.frames()[id].word().has_any(exclusive)) range.oldest = 0;
    });
  }
  return range;
}

void FilePages::for_dirty(Lsn up_to, const std::function<void(std::span<FrameSnapshot>)>& visit) {
  std::array<FrameSnapshot, Walk::slice_frames> slice;
  Walk walk(store_, file_, &FileLists::Lists::dirty, file_.with_dirty.members());
  while (!walk.has_ended()) {
    std::size_t count = 0;
    walk.next_slice([&](Partition& /*partition*/, FrameId id) {
      if (store_.lsns_of(store_.frames()[id]).oldest() <= up_to)
        slice[count++] = store_.snapshot(id);
    });
    visit(std::span(slice).first(count));
  }
}

void FilePages::add_dirty_to(std::vector<FrameSnapshot>& pages, Lsn up_to) {
  for_dirty(up_to, [&](std::span<FrameSnapshot> slice) {
    pages.insert(pages.end(), slice.begin(), slice.end());
  });
}

// Calls `visit(partition, id)` for the pages of the range, under their partitions' mutexes. It
// costs the length of the range or the number of the file's pages in the pool, whichever is less.
// It first takes each mutex, so it misses no page of a claim that began before the call.
//
// It goes backwards, from the last block or from the newest frame. When it frees frames that a scan
// filled, they are then reused in their old order, and a merged read gets neighbouring memory. In
// the reverse order each page would be a segment of its own, which can slow a device by a third.
template <class Visit>
void FilePages::for_each(BlockNumber first, BlockNumber end, Visit visit) {
  std::uint64_t pages_in_pool = 0;
  std::uint64_t with_pages = 0;
  for (std::uint32_t number = 0; number < store_.partition_count(); ++number) {
    Partition& partition = store_.partition(number);
    const os::Lock lock(partition.mutex);
    if (const FileLists::Lists* lists = partition.files.find(file_.id)) {
      pages_in_pool += lists->all.size();
      with_pages |= std::uint64_t{1} << number;
    }
  }

  if (end - first < pages_in_pool) {
    for (BlockNumber block = end; block-- > first;) {
      const Frame* frame = store_.find(file_, block);
      if (frame == nullptr) continue;
      Partition& partition = store_.partition_of(store_.id_of(*frame));
      const os::Lock lock(partition.mutex);
      if (frame->word().has_any(mapped) && frame->holds(file_, block))
        visit(partition, store_.id_of(*frame));
    }
    return;
  }
  for (Walk walk(store_, file_, &FileLists::Lists::all, with_pages); !walk.has_ended();) {
    walk.next_slice([&](Partition& partition, FrameId id) {
      if (store_.frames()[id].block >= first) visit(partition, id);
    });
  }
}

std::optional<BlockNumber> FilePages::find_pinned(BlockNumber first) {
  std::optional<BlockNumber> pinned;
  const BlockNumber end = first == 0 ? no_end : file_.block_count.load();
  for_each(first, end, [&](Partition& /*partition*/, FrameId id) {
    if (store_.frames()[id].word().has_any(pins)) pinned = store_.frames()[id].block;
  });
  return pinned;
}

Frame* FilePages::drop(BlockNumber first, BlockNumber end, FrameState obstacles) {
  ++store_.drops_under_way();
  const ScopeExit end_of_drop([&] { --store_.drops_under_way(); });
  Frame* left = nullptr;
  for_each(first, end, [&](Partition& partition, FrameId id) {
    partition.mutex.assert_held();
    if (!store_.try_drop(partition, id, obstacles)) left = &store_.frames()[id];
  });
  return left;
}

}  // namespace pageio::detail
