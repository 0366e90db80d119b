// What the pool remembers of the engine's log.
//
// `oldest_dirty_lsn` must cover every change that is not yet durable, or the engine would trim log
// that it still needs. The LSN of such a change is handed along this line:
//
//   PageLsns::latched --> dirty --> writing --> OpenFile::unsynced --> the file's running sync
//
// The reader takes no lock, so an LSN can move while it looks. It would miss one that left a place
// which it had yet to read, for a place which it had read already. Two rules prevent that: an LSN
// is set at the next place before it is cleared at the last, and the reader goes along the line in
// the same direction. An LSN that gets ahead of the reader is then waiting for it further on.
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

  void lower_to(Lsn lsn) { os::raise_to(inverted_, ~lsn); }

  // If another thread lowers this one meanwhile, the swap fails and that LSN is handed on too.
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
    return std::min({latched.get(), dirty.get(), writing.get()});  // Braces read them in order.
  }

  void clear() {
    latched.clear();
    dirty.clear();
    writing.clear();
    newest.store(0, std::memory_order_relaxed);
  }

  LeastLsn latched;  // No record that the holder of the exclusive latch appends begins before this.
  LeastLsn dirty;    // Of the changes since the page was last copied for writing.
  // Of the changes in that copy. If the write fails, this stays until a later one succeeds.
  LeastLsn writing;
  // The log must be durable up to here before the page is written. It changes only under the page's
  // exclusive latch. Without a latch, it is a hint.
  os::Atomic<Lsn> newest;
};

}  // namespace pageio::detail
