// The line in which one queue's operations wait for one pool's frames.
//
// A caller may start far more reads than the pool has frames. If each took a frame by force, they
// would evict each other's pages before those were collected. So only the first in line claims a
// frame. If there is none, or the queue has half of all, it waits until an earlier operation has
// been collected, and takes one by force only when none is left. Each queue has a line of its own,
// so an idle loop holds up no other.
#pragma once

#include <cstdint>
#include <utility>

#include "await/operation.hpp"

namespace pageio::detail {

// Thread-safe. Each change of the first in line announces the next.
class FrameLine {
 public:
  struct Place {
    Operation& operation;
    ListLink<Place> link{};
    bool has_frame = false;
  };

  // True if it is first.
  bool join(Place& place) {
    const os::Lock lock(mutex_);
    if (!place.link.is_listed) waiting_.push_back(place);
    return waiting_.front() == &place;
  }

  // For the first. False if fewer operations have frames; else it is announced when one lets go.
  bool wait_if_frames_are_held(std::uint32_t count) {
    const os::Lock lock(mutex_);
    first_waits_ = with_frames_ >= count;
    return first_waits_;
  }

  // Leaves the line, if it is there, and says whether it has a frame for a page to be collected.
  void leave(Place& place, bool has_frame) {
    const os::Lock lock(mutex_);
    const bool was_first = waiting_.front() == &place;
    const bool had_frame = std::exchange(place.has_frame, has_frame);
    with_frames_ = with_frames_ + (has_frame ? 1 : 0) - (had_frame ? 1 : 0);
    waiting_.erase(place);
    const bool ends_wait = first_waits_ && had_frame && !has_frame;
    if (!was_first && !ends_wait) return;
    first_waits_ = false;
    if (Place* next = waiting_.front()) next->operation.announce();
  }

 private:
  os::Mutex mutex_{os::LockRank::frame_line};
  List<Place, &Place::link> waiting_ GUARDED_BY(mutex_);
  std::uint32_t with_frames_ GUARDED_BY(mutex_) = 0;
  bool first_waits_ GUARDED_BY(mutex_) = false;
};

}  // namespace pageio::detail
