// Chooses the frame to reuse, among those of one partition. A hit only counts a reuse in the
// frame's word; all else happens here, on a miss.
//
//   new page --> fresh --> probation --reused--> main, a clock <-- a page that came back soon
//                              |                  |
//                              +----- victim -----+--dirty--> to_write --> written --> evicted
//
// Reuses in `fresh` do not count: they are one visit, such as filling a page row by row. A scan's
// or a load's pages die in `probation`, whose length follows which queue's victims come back
// sooner. A dirty victim steps aside while it is written, so that the write overlaps other work.
//
// A victim whose write failed moves on from `written` to `unwritable`, where no sweep meets it. So
// while a disk is full, a miss costs what it always does, however few frames are clean. Such a page
// comes back when a checkpoint has cleaned it, or when its turn comes for another try.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/index_list.hpp"
#include "buffer/frame.hpp"
#include "buffer/ghosts.hpp"
#include "buffer/partitioning.hpp"
#include "buffer/reservation_clock.hpp"
#include "buffer/write_shares.hpp"

namespace pageio::detail {

enum class AllocStatus : std::uint8_t {
  ok,
  dirty,       // The next victim must be written first, or is being written.
  unwritable,  // Every frame is pinned, or holds a page whose last write failed.
  stale_read,  // The next victim is being read ahead, and nobody has come for it in time.
  busy,        // No frame can be had until some read ends.
  exhausted,   // Callers have pinned every frame.
  draining,    // A shrink is emptying the block's present frame.
  no_slot,     // For a caller who must not block: no request can be made just now.
  closing,     // The file gets no frame until it is known whether it closes.
};

struct Victim {
  AllocStatus status = AllocStatus::busy;
  FrameId frame = no_index;  // For `ok`, `dirty`, `unwritable` and `stale_read`.
  FrameState was = 0;        // Its word, for `ok`.
};

// Not thread-safe.
class Replacement {
 public:
  // What all partitions share.
  struct Context {
    std::span<Frame> frames;
    std::span<Link> links;
    Ghosts& ghosts;
    ReservationClock& clock;
    const os::Atomic<std::uint32_t>& frame_count;
    const WriteShares& write_shares;
    Partitioning partitioning;
    std::uint32_t page_bytes;
  };

  Replacement(const Context& context, std::uint32_t partition, std::uint32_t size);

  // The partition has that many of its frames, from the first on. Those that it loses must have
  // been taken, or never touched.
  void set_size(std::uint32_t size);

  // As `evict`, for the partition's last frame, which may be free.
  Victim take_last();

  // Whether a frame can be had without an eviction.
  [[nodiscard]] bool has_room() const { return !queues_[empty].empty() || touched_ < size_; }
  [[nodiscard]] std::uint32_t room() const { return queues_[empty].size() + size_ - touched_; }

  // Takes a frame out of the queues and sets its word to 0. Spares frames that are
  // reserved, and with `for_file`, the pages of other files whose writes it would have to wait for.
  Victim take(const OpenFile* for_file, bool spares_stale_reads);

  // Fetches the cache lines that the next `take` and `admit` are likely to write. Another core may
  // have them, and they can arrive while this one reads its page.
  void prefetch() const;
  // The same for the next `count` victims, which are about to be taken together.
  void prefetch_victims(std::uint32_t count) const;

  // As `take`, for a given frame, which is not free, even if it is reserved or hot.
  Victim evict(FrameId id);

  // Of the pages whose write failed, the one that has waited longest for another try; or no_index.
  // It goes to the back of their queue.
  FrameId next_unwritable();

  // Puts back a frame that was taken, with the page that has this hash.
  void admit(FrameId id, std::uint64_t hash);

  // Puts back a frame that was taken, empty. The last to be freed is the first to be reused.
  void free(FrameId id);

  // Makes a dirty page the next to be written and evicted.
  void set_aside(FrameId id);

  // How sure a page is to stay, from 0 for one that has not been used again.
  [[nodiscard]] std::uint32_t heat_of(FrameId id) const;

  // Gives a frame that was taken the place of one that is about to be, if that one's word is
  // `seen`.
  bool try_hand_over(FrameId from, FrameState seen, FrameId to);

  // Takes a given frame if its word is still `seen`.
  bool try_take(FrameId id, FrameState seen);

  // How many victims are set aside before they are due to be written, and whether they are.
  [[nodiscard]] std::uint32_t write_batch() const { return write_batch_; }
  [[nodiscard]] bool writes_due() const { return queues_[to_write].size() >= write_batch_; }

  // These go through those victims, and give no_index at the end. `is_taken` says that the caller
  // is to write the one that it leaves.
  [[nodiscard]] FrameId first_to_write() const { return queues_[to_write].front(); }
  FrameId next_to_write(FrameId id, bool is_taken);

  // How many of its frames, from the first on, have been taken since it got them.
  [[nodiscard]] std::uint32_t touched() const { return touched_; }

 private:
  friend class StructureCheck;  // In test/sim.

  enum Queue : std::uint8_t {
    empty,
    fresh,
    probation,
    main,
    to_write,
    written,
    unwritable,
    queue_count
  };

  // These give a frame that stays in its queue, or no_index.
  void prefetch_for_eviction(FrameId id) const;
  FrameId next_victim();
  FrameId sweep_probation(std::uint32_t down_to);
  FrameId sweep_main();
  FrameId first_leaving();
  [[nodiscard]] std::uint32_t steps_allowed() const;

  [[nodiscard]] bool is_spared(FrameId id, FrameState word) const;
  [[nodiscard]] bool is_another_files_write(FrameId id, FrameState word) const;
  FrameId revisit_unwritable();
  void add_ghost(FrameId id, FrameState word);
  void enqueue(FrameId id, Queue queue);
  void dequeue(FrameId id);
  void move(FrameId id, Queue queue);
  [[nodiscard]] std::uint32_t share(std::uint64_t percent) const {
    return static_cast<std::uint32_t>(size_ * percent / 100);
  }

  const std::span<Frame> frames_;
  Ghosts& ghosts_;
  ReservationClock& clock_;
  const os::Atomic<std::uint32_t>& frame_count_;
  const WriteShares& write_shares_;
  const Partitioning partitioning_;
  const std::uint32_t partition_;
  const std::uint32_t leaving_of_pool_;
  std::uint32_t size_ = 0;
  std::array<IndexList, queue_count> queues_;
  std::uint32_t max_fresh_ = 0;
  std::uint32_t max_leaving_ = 0;  // In `to_write` and `written` together.
  std::uint32_t write_batch_ = 0;
  std::uint32_t probation_target_ = 0;
  std::uint32_t spare_probation_for_ = 0;  // Victims, after a sweep found it all in use.
  std::uint32_t short_of_frames_for_ = 0;  // The same, if it had half of the frames too.
  FrameId retried_ = no_index;  // The first of the unwritable pages that are being tried again.
  std::uint32_t retry_interval_ = 0;
  std::uint32_t victims_since_retry_ = 0;
  std::uint32_t touched_ = 0;
  std::uint32_t unreported_ = 0;  // Pages that have come in, and that the clock has yet to count.
  const OpenFile* claimant_ = nullptr;  // These two are as `take` was told.
  bool spares_stale_reads_ = false;
  std::uint32_t steps_ = 0;  // That the sweeps have taken for the present victim.
};

// Whether the frame holds a page that cannot be evicted before a write has ended.
inline bool must_be_written(FrameState word) {
  return state::has_any(word, state::mapped) && state::has_any(word, state::dirty | state::writing);
}

}  // namespace pageio::detail
