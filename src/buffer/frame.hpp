// The descriptor of one page's worth of the pool.
//
// `file` and `block` are the frame's tag. They change only while the word is 0, so they cannot
// change under a thread that holds a pin or a latch.
#pragma once

#include <pageio/error.hpp>

#include <cstdint>

#include "buffer/frame_word.hpp"
#include "io/io.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

class OpenFile;
using FrameId = std::uint32_t;

struct alignas(64) Frame {
  [[nodiscard]] bool holds(const OpenFile& owner, BlockNumber number) const {
    return block.load(std::memory_order_relaxed) == number &&
           file.load(std::memory_order_relaxed) == &owner;
  }

  FrameWord word;
  os::Atomic<OpenFile*> file;  // Follow it only while the frame is mapped and must stay so.
  os::Atomic<BlockNumber> block;
  os::Atomic<IoWaitRef> wait_ref;         // While `reading`, or `writing` and not `staged`.
  os::Atomic<std::uint32_t> next;         // The page table's.
  os::Atomic<std::uint32_t> latch_owner;  // The thread_number() that took the exclusive latch.
  os::Atomic<IoError> io_error;           // Of the last read or write to end.
  std::uint8_t queue;                     // Replacement's.
  bool has_image;  // In the log, since the last copy for writing. Guarded by the latch.
};

static_assert(sizeof(Frame) == 64);

}  // namespace pageio::detail
