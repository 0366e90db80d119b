// Finds the frame that holds a block: a hash table of fixed size, chained through the frames.
// PageIndex::find searches it without a lock. This file changes it.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "buffer/frame.hpp"
#include "file/open_file.hpp"
#include "os/memory.hpp"
#include "os/spin.hpp"

namespace pageio::detail {

// Thread-safe.
class PageTable {
 public:
  // Holds the lock of one block's bucket. Its holder takes no other lock, and never blocks.
  class Bucket {
   public:
    Bucket(const PageTable& table, const OpenFile& file, BlockNumber block)
        : frames_(table.frames_), file_(file), block_(block), head_(file.index.bucket(block)) {
      const auto try_lock = [&] {
        first_ = head_.load(std::memory_order_relaxed) & ~PageIndex::bucket_lock;
        return head_.compare_exchange_weak(first_, first_ | PageIndex::bucket_lock);
      };
      while (!os::spin_until(try_lock)) os::yield();
    }
    Bucket(const Bucket&) = delete;
    Bucket& operator=(const Bucket&) = delete;
    ~Bucket() { head_.store(first_, std::memory_order_release); }

    // The block's frame, or null. A frame that is about to be erased does not count.
    [[nodiscard]] Frame* find() const {
      for (std::uint32_t link = first_; link != 0; link = frames_[link - 1].next) {
        Frame& frame = frames_[link - 1];
        if (frame.holds(file_, block_) && frame.word().has_any(state::mapped)) return &frame;
      }
      return nullptr;
    }

    void insert(FrameId id) {
      frames_[id].next.store(first_, std::memory_order_release);
      first_ = id + 1;
    }

    void erase(FrameId id) {
      const std::uint32_t rest = frames_[id].next;
      if (first_ == id + 1) {
        first_ = rest;
        return;
      }
      Frame* previous = &frames_[first_ - 1];
      while (previous->next != id + 1) previous = &frames_[previous->next - 1];
      previous->next.store(rest, std::memory_order_release);
    }

   private:
    std::span<Frame> frames_;
    const OpenFile& file_;
    const BlockNumber block_;
    os::Atomic<std::uint32_t>& head_;
    std::uint32_t first_ = 0;  // What the head will be once it is unlocked.
  };

  explicit PageTable(std::span<Frame> frames)
      : frames_(frames), buckets_(std::bit_ceil(2 * frames.size())) {}

  void move_to_huge_pages() const { buckets_.move_to_huge_pages(); }

  // Sets the members that describe the table.
  void describe_in(PageIndex& index) const {
    index.buckets = buckets_.items().data();
    index.frames = reinterpret_cast<std::byte*>(frames_.data());
    index.bucket_bits = static_cast<std::uint16_t>(std::countr_zero(buckets_.size()));
    index.bucket_mask = static_cast<std::uint32_t>(buckets_.size() - 1);
  }

  // It takes no lock, so it may miss, or give a frame that is being reused.
  [[nodiscard]] static Frame* find(const OpenFile& file, BlockNumber block) {
    return static_cast<Frame*>(file.index.find(block).frame);
  }

 private:
  std::span<Frame> frames_;
  os::ZeroedArray<os::Atomic<std::uint32_t>> buckets_;
};

}  // namespace pageio::detail
