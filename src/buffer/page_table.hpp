// Finds the frame that holds a block: a hash table of fixed size, chained through the frames.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "buffer/frame.hpp"
#include "file/open_file.hpp"
#include "os/memory.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

// `find` takes no lock. One thread at a time may call the others.
class PageTable {
 public:
  explicit PageTable(std::span<Frame> frames)
      : frames_(frames),
        buckets_(std::bit_ceil(2 * frames.size())),
        shift_(64 - std::countr_zero(buckets_.size())) {
    buckets_.prefer_huge_pages();
  }

  // While another thread changes the table, this may miss, or give a frame that is being reused.
  [[nodiscard]] Frame* find(const OpenFile& file, BlockNumber block) const {
    std::uint32_t link = bucket(file, block).load(std::memory_order_acquire);
    while (link != 0) {
      Frame& frame = frames_[link - 1];
      if (frame.holds(file, block)) return &frame;
      link = frame.next.load(std::memory_order_acquire);
    }
    return nullptr;
  }

  void insert(FrameId id) {
    Frame& frame = frames_[id];
    os::Atomic<std::uint32_t>& head = bucket(*frame.file, frame.block);
    frame.next.store(head, std::memory_order_release);
    head.store(id + 1, std::memory_order_release);
  }

  void erase(FrameId id) {
    const Frame& frame = frames_[id];
    os::Atomic<std::uint32_t>* link = &bucket(*frame.file, frame.block);
    while (*link != id + 1) link = &frames_[*link - 1].next;
    link->store(frame.next, std::memory_order_release);
  }

 private:
  [[nodiscard]] os::Atomic<std::uint32_t>& bucket(const OpenFile& file, BlockNumber block) const {
    // Sixteen consecutive blocks share a cache line, which a scan then misses only once.
    return buckets_[(file.hash(block / 16) >> shift_) ^ (block % 16)];
  }

  std::span<Frame> frames_;
  os::ZeroedArray<os::Atomic<std::uint32_t>> buckets_;  // A link is a frame's id plus 1, or 0.
  int shift_;
};

}  // namespace pageio::detail
