// Chooses the frame to reuse. A hit only counts a reuse in the frame's word; all else happens here,
// on a miss.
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
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/index_list.hpp"
#include "buffer/frame.hpp"
#include "buffer/ghosts.hpp"
#include "os/memory.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

enum class AllocStatus : std::uint8_t {
  ok,
  dirty,       // The next victim must be written first, or is being written.
  unwritable,  // Every frame is pinned, or holds a page whose last write failed.
  busy,        // No frame can be had until some read ends.
  exhausted,   // Callers have pinned every frame.
};

struct Victim {
  AllocStatus status = AllocStatus::busy;
  FrameId frame = no_index;  // For `ok`, `dirty` and `unwritable`.
  FrameState was = 0;        // Its word, for `ok`.
};

// Not thread-safe, except as noted.
class Replacement {
 public:
  // Writes go in batches of up to `batch_pages`, and `batches` of them can be in flight.
  Replacement(std::span<Frame> frames, std::uint32_t batch_pages, std::uint32_t batches);

  // Takes a frame out of the queues and sets its word to 0. Spares frames that streams have
  // reserved.
  Victim take();

  // The last resort, for a page that is needed now: looks at every frame, and spares none.
  Victim take_any();

  // These put back a frame that was taken: with the page that has this hash, or empty.
  void admit(FrameId id, std::uint64_t hash);
  void free(FrameId id) { enqueue(id, empty); }

  // Takes a given frame if its word is still `seen`.
  bool try_take(FrameId id, FrameState seen);

  // Whether a batch of victims waits to be written. Thread-safe. The load is not relaxed, because
  // the background writer must not see an old answer after it has said that it is about to sleep.
  [[nodiscard]] bool writes_due() const { return writes_due_; }

  // The next of those victims, which the caller is to write; or no_index.
  FrameId next_to_write();

  // Frames from here on have never been taken. Thread-safe.
  [[nodiscard]] FrameId untouched_from() const {
    return untouched_.load(std::memory_order_relaxed);
  }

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
  FrameId next_victim();
  FrameId sweep_probation(std::uint32_t down_to);
  FrameId sweep_main();
  FrameId first_leaving();

  FrameId revisit_unwritable();
  Victim evict(FrameId id);
  void add_ghost(FrameId id, FrameState word);
  void enqueue(FrameId id, Queue queue);
  void dequeue(FrameId id);
  void move(FrameId id, Queue queue);
  [[nodiscard]] std::uint32_t share(std::uint64_t percent) const {
    return static_cast<std::uint32_t>(frames_.size() * percent / 100);
  }

  std::span<Frame> frames_;
  os::ZeroedArray<Link> links_;
  std::array<IndexList, queue_count> queues_;
  Ghosts ghosts_;
  const std::uint32_t max_fresh_;
  const std::uint32_t max_leaving_;  // In `to_write` and `written` together.
  const std::uint32_t write_batch_;
  std::uint32_t probation_target_;
  std::uint32_t spare_probation_for_ = 0;  // Victims, after a sweep found it all in use.
  FrameId retried_ = no_index;  // The first of the unwritable pages that are being tried again.
  std::uint32_t retry_interval_ = 0;
  std::uint32_t victims_since_retry_ = 0;
  os::Atomic<FrameId> untouched_{0};
  os::Atomic<bool> writes_due_{false};
};

}  // namespace pageio::detail
