// The frames, and which block each holds.
//
// Invariant 1: a block occupies at most one frame. Simultaneous misses cause one read; later
// comers join it.
//
// A hit takes no mutex and writes only to its own frame. Every change of which block is where
// happens under one mutex, taken once for a whole merged read and never held across I/O.
#pragma once

#include <pageio/page.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "buffer/frame.hpp"
#include "buffer/latch.hpp"
#include "buffer/page_memory.hpp"
#include "buffer/page_table.hpp"
#include "buffer/replacement.hpp"
#include "os/lock.hpp"
#include "os/memory.hpp"

namespace pageio::detail {

// A page as it was seen. By now the frame may hold another.
struct FrameSnapshot {
  // Whether it still does, if `word` is the frame's.
  [[nodiscard]] bool is_in(FrameState word) const {
    return state::has_any(word, state::mapped) && frame->file == file && frame->block == block;
  }

  OpenFile* file;  // It may be gone.
  std::uint64_t file_id;
  BlockNumber block;
  Frame* frame;
};

// Thread-safe.
class FrameStore {
 public:
  // Pins may outlive the pool, and counting them would slow every hit. So the owner's deleter marks
  // the frames that are pinned then, and whoever lets go of the last one destroys the store.
  struct DeleteWhenUnpinned {
    void operator()(FrameStore* store) const noexcept;
  };
  using Owner = std::unique_ptr<FrameStore, DeleteWhenUnpinned>;

  FrameStore(std::unique_ptr<PageMemory> memory, std::size_t frames, std::size_t page_bytes);

  [[nodiscard]] bool in_forked_child() const { return process_.in_forked_child(); }
  [[nodiscard]] LatchWaiters& waiters() { return waiters_; }
  [[nodiscard]] PageMemory& memory() const { return *memory_; }
  [[nodiscard]] std::uint32_t frame_count() const {
    return static_cast<std::uint32_t>(frames_.size());
  }
  [[nodiscard]] std::uint32_t page_bytes() const { return std::uint32_t{1} << page_shift_; }
  [[nodiscard]] std::uint32_t write_buffer_pages() const {
    return std::min<std::uint32_t>(PageMemory::write_buffer_bytes >> page_shift_,
                                   max_request_pages);
  }
  [[nodiscard]] std::span<Link> file_links() const { return file_links_.items(); }

  [[nodiscard]] std::uint64_t offset_of(const Frame& frame) const {
    return std::uint64_t{id_of(frame)} << page_shift_;
  }
  [[nodiscard]] Frame& frame_at(std::uint64_t offset) const {
    return frames_[offset >> page_shift_];
  }
  [[nodiscard]] std::span<std::byte> bytes_of(const Frame& frame) const {
    return {pages_ + offset_of(frame), page_bytes()};
  }
  [[nodiscard]] PageLsns& lsns_of(const Frame& frame) const { return lsns_[id_of(frame)]; }
  [[nodiscard]] PageRef reference(Frame& frame, BlockNumber block, std::uint64_t tag = 0) {
    return {.frame = &frame, .store = this, .bytes = bytes_of(frame), .block = block, .tag = tag};
  }

  // Pins the block's frame if its word has `required` and none of `refused`; with Hold::shared, it
  // latches it in the same step. Takes no lock, and so can fail for no reason.
  Frame* try_pin(const OpenFile& file, BlockNumber block, FrameState required,
                 FrameState refused = 0, Hold hold = Hold::pin, bool is_new_visit = true);

  // The word of the block's frame, or 0. Only a hint.
  [[nodiscard]] FrameState peek(const OpenFile& file, BlockNumber block) const {
    const Frame* frame = table_.find(file, block);
    return frame == nullptr ? 0 : frame->word.load(std::memory_order_relaxed);
  }

  // Spares the block's frame until its next pin. False if the block must be read.
  bool reserve_for_stream(const OpenFile& file, BlockNumber block);
  void end_reservation(const OpenFile& file, BlockNumber block);

  struct Claim {
    std::uint32_t count = 0;
    // Why it stopped early. `ok`: the next block or its file is not as the caller thought.
    AllocStatus status = AllocStatus::ok;
    FrameSnapshot victim{};  // For `dirty` and `unwritable`.
  };

  // Gives frames to the blocks, from the first on, and pins them unless they are read ahead. For
  // the two modes that read, they are marked as being read by `wait_ref`. For the others they are
  // valid and latched exclusively, and the caller must fill them.
  Claim claim(OpenFile& file, std::span<const BlockNumber> blocks, FillMode mode,
              IoWaitRef wait_ref, std::span<Frame*> out);

  // Dirty victims, which the caller is to write. Returns their number.
  std::size_t victims_to_write(std::span<FrameSnapshot> out);
  [[nodiscard]] bool writes_due() const NO_THREAD_SAFETY_ANALYSIS {
    return replacement_.writes_due();
  }

  // Calls `visit()` if the page is still in its frame, and keeps it there meanwhile.
  template <class Visit>
  void while_present(const FrameSnapshot& page, Visit visit) {
    const os::Lock lock(mutex_);
    if (page.is_in(page.frame->word.load())) visit();
  }

  // Of the pages that are dirty or being written.
  [[nodiscard]] Lsn oldest_lsn() const;

  // Pages whose word has any of `flags`: of one file, or of all.
  [[nodiscard]] std::vector<FrameSnapshot> pages_with(FrameState flags,
                                                      const OpenFile* file = nullptr);
  [[nodiscard]] bool has_pins() const;

  enum class Drop : std::uint8_t {
    clean,            // Pages that are clean and not in use.
    clean_and_close,  // The same, and then closes the file if none is left.
    all_and_close,    // Closes the file, and drops all that is not under I/O.
    past_the_end,     // Those past the file's end that are not under I/O.
  };

  // Returns the frame of one of the pages in question that are left, or null.
  Frame* drop(OpenFile& file, Drop what);

  // Lowers the file's block count, unless a page that would be cut off is pinned: then gives that.
  std::optional<BlockNumber> shorten(OpenFile& file, BlockNumber count);

  // The last pin on a frame marked `orphan` has gone.
  void orphan_released() noexcept;

 private:
  friend class StructureCheck;  // In test/sim.

  [[nodiscard]] FrameId id_of(const Frame& frame) const {
    return static_cast<FrameId>(&frame - frames_.items().data());
  }
  [[nodiscard]] std::span<Frame> touched_frames() const {
    return frames_.items().first(untouched_from());
  }
  // This and `writes_due` are the two questions that Replacement answers without the mutex.
  [[nodiscard]] FrameId untouched_from() const NO_THREAD_SAFETY_ANALYSIS {
    return replacement_.untouched_from();
  }
  auto& frames_of(auto& file) const REQUIRES(mutex_) { return file.frames; }
  [[nodiscard]] FrameSnapshot snapshot(FrameId id) const REQUIRES(mutex_);
  bool try_drop(FrameId id, FrameState obstacles) REQUIRES(mutex_);
  void unmap(FrameId id, FrameState was) REQUIRES(mutex_);

  std::unique_ptr<PageMemory> memory_;
  std::byte* pages_;
  int page_shift_;
  os::ZeroedArray<Frame> frames_;
  os::ZeroedArray<PageLsns> lsns_;
  PageTable table_;  // It changes only under the mutex.
  LatchWaiters waiters_;

  alignas(64) os::Mutex mutex_{os::LockRank::frame_store};
  Replacement replacement_ GUARDED_BY(mutex_);
  os::ZeroedArray<Link> file_links_;
  os::ProcessMark process_;
  os::Atomic<std::uint32_t> orphans_{1};  // The owner counts as one.
};

inline Frame* FrameStore::try_pin(const OpenFile& file, BlockNumber block, FrameState required,
                                  FrameState refused, Hold hold, bool is_new_visit) {
  Frame* frame = table_.find(file, block);
  if (frame == nullptr) return nullptr;
  // The page's header will be wanted next, and can arrive together with the frame's.
  __builtin_prefetch(bytes_of(*frame).data());
  required |= state::mapped;
  refused |= state::too_many_pins;
  FrameState word = frame->word.load(std::memory_order_acquire);
  do {
    if ((word & (required | refused)) != required || !frame->holds(file, block)) return nullptr;
  } while (!frame->word.try_pin(word, hold, is_new_visit));
  // Check the tag again. Between the first check and the swap, another thread may have evicted the
  // page and loaded a different one, leaving the word with the same value. We would then have
  // pinned the wrong page.
  if (frame->holds(file, block)) [[likely]] {
    if (state::has_any(word, state::prefetched)) file.counters.add(CacheCounters::look_ahead_used);
    return frame;
  }
  release(*frame, *this, hold);
  return nullptr;
}

}  // namespace pageio::detail
