// The latch in a frame's word. A waiting writer stops new readers, so writers do not starve.
#pragma once

#include "pool/frame.hpp"

namespace pageio::detail {

// The caller has a pin.
void latch_shared(Frame& frame) noexcept;
void latch_exclusive(Frame& frame) noexcept;

// Takes away `removed`, which the word must contain, sets `added`, and wakes those who wait.
void relinquish(Frame& frame, FrameState removed, FrameState added = 0) noexcept;

// Sleeps until none of `flags`, which lie in the low half of the word, is set.
void wait_until_clear(Frame& frame, FrameState flags) noexcept;

}  // namespace pageio::detail
