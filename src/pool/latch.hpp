// The latch in a frame's word. Writers do not starve: one that waits stops new readers, and one
// that woke to find the latch taken again stops new writers too.
#pragma once

#include "pool/frame.hpp"

namespace pageio::detail {

// The caller has a pin.
void latch_shared(Frame& frame) noexcept;
void latch_exclusive(Frame& frame) noexcept;
bool try_latch_shared(Frame& frame) noexcept;
bool try_latch_exclusive(Frame& frame) noexcept;

// Says that the calling thread has the exclusive latch.
void own_latch(Frame& frame) noexcept;

// Takes away `removed`, which the word must contain, sets `added`, and wakes those who wait.
void relinquish(Frame& frame, FrameState removed, FrameState added = 0) noexcept;

// Sleeps until none of `flags`, which lie in the low half of the word, is set, and returns it.
FrameState wait_until_clear(Frame& frame, FrameState flags) noexcept;

}  // namespace pageio::detail
