// Waiting for what another thread is about to do, when a sleep would take longer than that.
#pragma once

#include "os/primitives.hpp"

namespace pageio::os {

// Asks `is_done()` again and again, for a few microseconds. False if it never said yes.
template <class IsDone>
bool spin_until(IsDone is_done) {
  for (int turn = 0; turn < spin_turns; ++turn) {
    if (is_done()) return true;
    cpu_relax();
  }
  return is_done();
}

}  // namespace pageio::os
