// Chooses the frame to reuse. A hit only counts a reuse in the frame's word; all else happens here,
// on a miss.
//
// A new page waits in a short probation queue, where a scan's pages die. One that was reused there,
// or that comes back soon after it was evicted, joins the main queue, which is a clock.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/index_list.hpp"
#include "os/memory.hpp"
#include "pool/frame.hpp"

namespace pageio::detail {

enum class Shortage : std::uint8_t {
  none,
  dirty,      // The next victim must be written first.
  busy,       // No frame can be had until some I/O ends.
  exhausted,  // Callers have pinned every frame.
};

struct Victim {
  Shortage shortage = Shortage::busy;
  FrameId frame = no_index;  // For `none`, and for `dirty`.
  bool was_mapped = false;
};

// Not thread-safe, except as noted.
class Replacement {
 public:
  explicit Replacement(std::span<Frame> frames);

  // Takes a frame out of the queues and sets its word to 0. Spares frames that streams expect.
  Victim take();

  // The last resort, for a page that is needed now: looks at every frame, and spares none.
  Victim take_any();

  // These put back a frame that was taken: with the page that has this hash, or empty.
  void admit(FrameId id, std::uint64_t hash);
  void free(FrameId id);

  // Takes a given frame if its word is still `seen`.
  bool try_take(FrameId id, FrameState seen);

  // Moves a frame to the end of its queue.
  void postpone(FrameId id);

  // Fills `out` with dirty frames whose turn is near, and returns their number.
  [[nodiscard]] std::size_t next_dirty(std::span<FrameId> out) const;

  // Frames from here on have never been taken. Thread-safe.
  [[nodiscard]] FrameId untouched_from() const {
    return untouched_.load(std::memory_order_relaxed);
  }

 private:
  enum Queue : std::uint8_t { probation, main };

  // A page that left probation unused, and when.
  struct Ghost {
    std::uint32_t fingerprint;
    std::uint32_t eviction;
  };

  Victim sweep_probation(std::uint32_t down_to);
  Victim sweep_main();
  Victim evict(FrameId id, FrameState seen);
  void enqueue(FrameId id, Queue queue);
  IndexList& queue_of(FrameId id) { return frames_[id].queue == main ? main_ : probation_; }
  [[nodiscard]] Ghost& ghost(std::uint64_t hash) const;

  std::span<Frame> frames_;
  os::ZeroedArray<Link> links_;
  IndexList free_{links_.items()};
  IndexList probation_{links_.items()};
  IndexList main_{links_.items()};
  std::atomic<FrameId> untouched_{0};
  std::uint32_t probation_target_;
  std::uint32_t spare_probation_for_ = 0;  // Calls of `take`, after a sweep found it all in use.
  os::ZeroedArray<Ghost> ghosts_;
  std::uint32_t evictions_ = 0;
};

}  // namespace pageio::detail
