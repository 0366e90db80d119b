// What the pool remembers of the engine's log.
//
// The LSN of a change that is not yet durable only ever moves forward along this line, and is set
// at the next place before it is cleared at the last. So a reader that goes the same way, without a
// lock, cannot miss it.
//
//   PageLsns::dirty --> PageLsns::writing --> OpenFile::unsynced --> the file's running sync
#pragma once

#include <pageio/error.hpp>

#include <algorithm>
#include <limits>

#include "os/primitives.hpp"

namespace pageio::detail {

inline constexpr Lsn no_lsn = std::numeric_limits<Lsn>::max();

// The least of the LSNs that it was given, or no_lsn. Thread-safe.
class LeastLsn {
 public:
  [[nodiscard]] Lsn get() const { return ~inverted_; }

  void lower_to(Lsn lsn) {
    Lsn seen = inverted_;
    while (seen < ~lsn && !inverted_.compare_exchange_weak(seen, ~lsn)) {
    }
  }

  void move_to(LeastLsn& next) {
    for (Lsn seen = inverted_; seen != 0;) {
      next.lower_to(~seen);
      if (inverted_.compare_exchange_weak(seen, 0)) return;
    }
  }

  void clear() { inverted_.store(0, std::memory_order_release); }

 private:
  os::Atomic<Lsn> inverted_{0};  // So that zeroed memory holds none.
};

struct PageLsns {
  [[nodiscard]] Lsn oldest() const {
    const Lsn first = dirty.get();
    return std::min(first, writing.get());
  }

  void clear() {
    dirty.clear();
    writing.clear();
    newest = 0;
  }

  LeastLsn dirty;
  LeastLsn writing;  // It stays here after a failed write.
  Lsn newest;        // Guarded by the page's latch.
};

}  // namespace pageio::detail
