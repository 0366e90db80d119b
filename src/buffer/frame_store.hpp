// The frames, and which block each holds.
//
// Invariant 1: a block occupies at most one frame. Simultaneous misses cause one read; later
// comers join it.
//
// A hit takes no mutex and writes only to its own frame. The frames are divided among partitions,
// and a frame gains or loses a page only under its partition's mutex, which is never held across
// I/O nor for longer in a larger pool. Any page can live in any partition. Two threads that miss
// the same block in different partitions meet at the lock of its bucket in the page table.
//
// FrameAllocator finds frames for pages, and FilePages goes through those of a file.
#pragma once

#include <pageio/page.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "buffer/file_lists.hpp"
#include "buffer/frame.hpp"
#include "buffer/latch.hpp"
#include "buffer/page_change.hpp"
#include "buffer/page_memory.hpp"
#include "buffer/page_table.hpp"
#include "buffer/replacement.hpp"
#include "checksum/page_version.hpp"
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
  std::uint64_t device = 0;
  bool is_copied = false;  // To a double-write file, before it is written.
};

inline void sort_by_place(std::span<FrameSnapshot> pages) {
  std::ranges::sort(pages, {},
                    [](const FrameSnapshot& page) { return std::pair(page.file_id, page.block); });
}

struct Claim {
  std::uint32_t count = 0;
  // Why it stopped early. `ok`: the next block or its file is not as the caller thought.
  AllocStatus status = AllocStatus::ok;
  // For `dirty` and `unwritable`. For `draining` it has the frame, and for `busy` perhaps one
  // that is being read.
  FrameSnapshot victim{};
  bool is_last_resort = false;            // There is no other victim.
  std::optional<IoWaitRef> stale_read{};  // One that it met, and could not end.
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

  FrameStore(std::unique_ptr<PageMemory> memory, std::uint32_t frames, std::uint32_t max_frames,
             std::size_t page_bytes, bool has_log_hook);

  [[nodiscard]] bool in_forked_child() const { return process_.in_forked_child(); }
  [[nodiscard]] LatchWaiters& waiters() { return waiters_; }
  [[nodiscard]] LogState& log() { return log_; }
  [[nodiscard]] const ReservationClock& clock() const { return clock_; }
  [[nodiscard]] WriteShares& write_shares() { return write_shares_; }
  [[nodiscard]] PageMemory& memory() const { return *memory_; }
  [[nodiscard]] std::uint32_t frame_count() const { return frame_count_; }
  [[nodiscard]] std::uint32_t max_frames() const {
    return static_cast<std::uint32_t>(frames_.size());
  }
  [[nodiscard]] std::uint32_t page_bytes() const { return std::uint32_t{1} << page_shift_; }
  [[nodiscard]] std::uint32_t batch_pages() const {
    return std::min<std::uint32_t>(PageMemory::batch_bytes >> page_shift_, max_request_pages);
  }
  [[nodiscard]] std::uint32_t staging_pages() const {
    return static_cast<std::uint32_t>((memory().staged_batches() * PageMemory::batch_bytes) >>
                                      page_shift_);
  }

  // What a file needs to know, in order to find its pages.
  [[nodiscard]] PageIndex index();
  [[nodiscard]] std::uint32_t partition_count() const { return partitioning_.count(); }

  [[nodiscard]] std::uint64_t offset_of(const Frame& frame) const {
    return std::uint64_t{id_of(frame)} << page_shift_;
  }
  [[nodiscard]] Frame& frame_at(std::uint64_t offset) const {
    return frames_[offset >> page_shift_];
  }
  [[nodiscard]] std::span<std::byte> bytes_of(const Frame& frame) const {
    return {pages_ + offset_of(frame), page_bytes()};
  }
  [[nodiscard]] PageChange& change_of(const Frame& frame) const { return changes_[id_of(frame)]; }
  [[nodiscard]] PageLsns& lsns_of(const Frame& frame) const { return change_of(frame).lsns; }
  // What its file holds, if that has copies. The first exclusive latch sets it, and then each
  // write.
  [[nodiscard]] PageVersion stored_version_of(const Frame& frame) const {
    return {stored_versions_.items(), id_of(frame), page_bytes()};
  }
  [[nodiscard]] PageRef reference(Frame& frame, BlockNumber block, std::uint64_t tag = 0) {
    return {.frame = &frame, .store = this, .bytes = bytes_of(frame), .block = block, .tag = tag};
  }

  // Pins the block's frame if its word has `required` and none of `refused`, and takes
  // the latch of `hold` in the same step. Takes no lock, and so can fail for no reason.
  Frame* try_pin(const OpenFile& file, BlockNumber block, FrameState required,
                 FrameState refused = 0, Hold hold = Hold::pin, bool is_new_visit = true);
  // The same, if the block is in this frame. It never fails for no reason.
  bool try_pin(Frame& frame, const OpenFile& file, BlockNumber block, FrameState required,
               FrameState refused, Hold hold, bool is_new_visit);

  // The word of the block's frame, or 0. Only a hint.
  [[nodiscard]] static FrameState peek(const OpenFile& file, BlockNumber block) {
    const Frame* frame = PageTable::find(file, block);
    return frame == nullptr ? 0 : frame->word().load(std::memory_order_relaxed);
  }

  // Spares the block's frame until its next pin, or until that lapses. False if the block must be
  // read.
  bool reserve(const OpenFile& file, BlockNumber block, Reservation kind) const;
  static void end_reservation(const OpenFile& file, BlockNumber block);

  // The request that is reading the block, if there is one. It reserves the frame for an operation.
  [[nodiscard]] std::optional<IoWaitRef> read_under_way(const OpenFile& file,
                                                        BlockNumber block) const;

  // For a block that is about to be claimed.
  void prefetch_for_claim(const OpenFile& file, BlockNumber block) {
    os::prefetch_for_write(&file.index.bucket(block));
    ghosts_.prefetch(file.index.hash(block));
  }

  // Dirty victims, which the caller is to write: first those beside `needed`, if there is one.
  // It leaves those that have a change after `up_to`. Returns their number.
  std::size_t victims_to_write(std::span<FrameSnapshot> out, const Frame* needed, Lsn up_to);
  // Whether a batch of them waits. The load is not relaxed, because the background writer must not
  // see an old answer after it has said that it is about to sleep.
  [[nodiscard]] bool writes_due() const {
    const std::uint64_t due = with_writes_due_.members();
    return due != 0 &&
           std::popcount(due) >= partitions_for_a_batch_.load(std::memory_order_relaxed);
  }

  // FrameWord's transitions, together with the file's list of dirty pages.
  bool mark_provisionally_dirty(Frame& frame) noexcept;  // False if the page has been dropped.
  void mark_clean_again(Frame& frame, bool has_unmarked_change) noexcept;
  void end_write(Frame& frame, bool succeeded) noexcept;

  void mark_dead(Frame& frame) noexcept;  // The caller has the exclusive latch.

  // Has the page's file keep the log back for the page's changes, until they are released.
  void note_lost_change(const Frame& frame) noexcept;

  // Calls `visit()` if the page is still in its frame, and keeps it there meanwhile.
  template <class Visit>
  void while_present(const FrameSnapshot& page, Visit visit) {
    const os::Lock lock(partition_of(id_of(*page.frame)).mutex);
    if (page.is_in(page.frame->word().load())) visit();
  }

  void move_tables_to_huge_pages() const;  // Those that a hit reads.
  // Makes the memory ready that the frames a little past this one will need. It takes milliseconds.
  void prepare_ahead_of(const Frame& frame);

  // It looks at every frame, so it is for the pool's end.
  [[nodiscard]] bool has_pins();

  // While a shrink is under way, a caller who finds every frame pinned waits, and asks for the
  // frames back. The shrink may be bound to fail, and must not take others with it.
  enum class Shrink : std::uint8_t { none, under_way, unwanted };
  [[nodiscard]] os::Atomic<Shrink>& shrink() { return shrink_; }

  // One thread at a time may call these three.

  void grow_to(std::uint32_t frames);
  // Takes the last frame out of use. With `may_move`, a hot page moves to the frame of a victim;
  // any other is evicted. Else it says why not: `dirty`, with that page or the victim, or `busy`.
  Claim remove_last_frame(bool may_move);
  // The pages in the frames from `first` on that must be written. Returns their number.
  std::size_t dirty_pages_from(FrameId first, std::span<FrameSnapshot> out);

  // The last pin on a frame marked `orphan` has gone.
  void orphan_released() noexcept;

  // The rest is for FrameAllocator and FilePages.

  struct alignas(os::cache_line_bytes) Partition {
    Partition(const Replacement::Context& context, const FileLists::Memory& lists,
              std::uint32_t its_number, std::uint32_t size)
        : number(its_number), replacement(context, its_number, size), files(lists) {}

    os::Mutex mutex{os::LockRank::partition};
    const std::uint32_t number;
    Replacement replacement GUARDED_BY(mutex);
    FileLists files GUARDED_BY(mutex);
  };

  // No page moves while this is above 0, or one that is to be dropped could be missed.
  [[nodiscard]] os::Atomic<std::uint32_t>& drops_under_way() { return drops_under_way_; }
  [[nodiscard]] std::span<Frame> frames() const { return frames_.items(); }
  [[nodiscard]] FrameId id_of(const Frame& frame) const {
    return static_cast<FrameId>(&frame - frames().data());
  }
  [[nodiscard]] const Partitioning& partitioning() const { return partitioning_; }
  Partition& partition(std::uint32_t number) { return *partitions_[number]; }
  Partition& partition_of(FrameId id) { return partition(partitioning_.partition_of(id)); }
  [[nodiscard]] std::uint64_t partitions_with_room() const { return with_room_.members(); }
  // It takes the bucket's lock, and so misses no page.
  [[nodiscard]] Frame* find(const OpenFile& file, BlockNumber block) const {
    return PageTable::Bucket(table_, file, block).find();
  }
  // The frame must be mapped, and the caller must have its partition's mutex.
  [[nodiscard]] FrameSnapshot snapshot(FrameId id) const;

  // Gives the frame of a victim that has been taken to the block. False if the block is not as the
  // caller thought, and the frame is then free. `publish` must follow.
  bool map(Partition& partition, const Victim& victim, OpenFile& file, BlockNumber block,
           FillMode mode, IoWaitRef wait_ref) REQUIRES(partition.mutex);
  bool try_drop(Partition& partition, FrameId id, FrameState obstacles) REQUIRES(partition.mutex);
  // Brings the two sets of partitions up to date, after a change in this one's queues.
  void publish(Partition& partition) REQUIRES(partition.mutex);

 private:
  friend class StructureCheck;  // In test/sim.

  // The frames up to the last that has ever been used.
  [[nodiscard]] std::span<Frame> touched_frames();
  void unmap(Partition& partition, FrameId id, FrameState was) REQUIRES(partition.mutex);
  // Moves the frame from one file's list of all its frames to another's. Either may be null.
  static void relist(Partition& partition, FrameId id, const OpenFile* from, const OpenFile* to)
      REQUIRES(partition.mutex);
  static void unlist_dirty(Partition& partition, const OpenFile& file, FrameId id)
      REQUIRES(partition.mutex);
  const OpenFile* evict(Partition& partition, const Victim& victim) REQUIRES(partition.mutex);
  Claim vacate(Partition& partition, FrameId id) REQUIRES(partition.mutex);
  bool try_move(Partition& partition, FrameId from, FrameId to) REQUIRES(partition.mutex);
  void size_write_batches();

  std::unique_ptr<PageMemory> memory_;
  std::byte* pages_;
  int page_shift_;
  os::ProcessMark process_;
  os::ZeroedArray<Frame> frames_;
  os::ZeroedArray<PageChange> changes_;
  os::ZeroedArray<std::uint32_t> stored_versions_;
  os::ZeroedArray<Link> queue_links_;
  os::ZeroedArray<Link> all_links_;
  os::ZeroedArray<Link> dirty_links_;
  PageTable table_;
  const Partitioning partitioning_;
  // Each partition has an equal part of these two.
  os::ZeroedArray<FileLists::Lists> file_lists_;
  os::ZeroedArray<FileLists::Lists*> file_buckets_;
  std::vector<std::unique_ptr<Partition>> partitions_;
  // Frames from here on have the word 0, and are in no queue. It falls past a frame only under
  // that frame's partition's mutex.
  os::Atomic<std::uint32_t> frame_count_;
  os::Atomic<Shrink> shrink_{Shrink::none};
  os::Atomic<std::uint32_t> drops_under_way_{0};
  // So many must have writes due before those are started.
  os::Atomic<int> partitions_for_a_batch_{1};

  LogState log_;
  Ghosts ghosts_;
  ReservationClock clock_;
  alignas(os::cache_line_bytes) WriteShares write_shares_{staging_pages()};
  alignas(os::cache_line_bytes) PartitionSet with_room_;
  alignas(os::cache_line_bytes) PartitionSet with_writes_due_;
  LatchWaiters waiters_;
  os::Atomic<std::uint32_t> next_to_write_{0};  // A partition.
  os::Atomic<std::uint32_t> orphans_{1};        // The owner counts as one.
};

[[gnu::always_inline]] inline Frame* FrameStore::try_pin(const OpenFile& file, BlockNumber block,
                                                         FrameState required, FrameState refused,
                                                         Hold hold, bool is_new_visit) {
  const FrameVersion found = file.index.find</*WantsBytes=*/true>(block);
  if (found.frame == nullptr) return nullptr;
  auto& frame = static_cast<Frame&>(*found.frame);
  return try_pin(frame, file, block, required, refused, hold, is_new_visit) ? &frame : nullptr;
}

[[gnu::always_inline]] inline bool FrameStore::try_pin(Frame& frame, const OpenFile& file,
                                                       BlockNumber block, FrameState required,
                                                       FrameState refused, Hold hold,
                                                       bool is_new_visit) {
  required |= state::mapped;
  refused |= state::too_many_pins | state::draining;
  FrameState word = frame.word().load(std::memory_order_acquire);
  do {
    if ((word & (required | refused)) != required || !frame.holds(file, block)) return false;
  } while (!frame.word().try_pin(word, hold, is_new_visit));
  // Check the tag again. Between the first check and the swap, another thread may have evicted the
  // page and loaded a different one, leaving the word with the same value. We would then have
  // pinned the wrong page.
  if (frame.holds(file, block)) [[likely]] {
    if (state::has_any(word, state::prefetched)) file.counters.add(Counters::look_ahead_used);
    return true;
  }
  release(frame, *this, hold);
  return false;
}

}  // namespace pageio::detail
