// The descriptor of one page's worth of the pool.
//
// `file` and `block` are the frame's tag. They change only while the word is 0, so they cannot
// change under a thread that holds a pin or a latch.
#pragma once

#include <pageio/detail/page_index.hpp>

#include <cstdint>

#include "buffer/frame_word.hpp"
#include "io/io.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

using FrameId = std::uint32_t;

class LatchWaiter;

struct alignas(FrameHead::descriptor_bytes) Frame : FrameHead {
  [[nodiscard]] FrameWord word() const { return FrameWord(bits); }

  // For the one thread that may change the page's bytes, before it lets anybody read them.
  void raise_version() {
    version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  os::Atomic<IoWaitRef> wait_ref;  // While `reading`, or `writing` and not `staged`.
  os::Atomic<IoError> io_error;    // Of the last read or write to end.
  std::uint8_t queue;              // These two are Replacement's.
  bool is_untried;                 // It joined the clock only because there was room.
  // The latch guards these four.
  bool is_dead : 1;     // The engine has freed it, so its write is skipped.
  bool has_image : 1;   // In the log, since the last copy for writing.
  bool has_change : 1;  // Its PageChange is following the present guard.
  bool needs_sums : 1;  // Its file has copies, and the stored version has yet to be noted.
  os::Atomic<std::uint8_t> reservation;  // While `reserved`: see ReservationClock.
  LatchWaiter* first_waiter;             // LatchWaiters'.
};

static_assert(sizeof(Frame) == FrameHead::descriptor_bytes);

}  // namespace pageio::detail
