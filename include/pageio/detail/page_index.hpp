// The part of a pool's insides that an optimistic hit reads. It is in a header because a function
// call would cost as much as the rest of that hit. It is no part of the API, and may change in any
// release. src/buffer describes the whole.
#pragma once

#include <pageio/error.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

#ifdef PAGEIO_SIMULATION  // For pageio's own tests, which decide when each thread runs.
#include "sim/primitives.hpp"
#endif

namespace pageio::detail {

#ifdef PAGEIO_SIMULATION
template <class T>
using Shared = os::Atomic<T>;
#else
template <class T>
using Shared = std::atomic<T>;
#endif

class FrameStore;
class OpenFile;

using FrameState = std::uint64_t;

// These lie in the low half, where one short instruction can test them.
namespace state {

inline constexpr FrameState exclusive = FrameState{1} << 22;
// The frame is in the page table. It loses this when its page is dropped while somebody holds it:
// the holders keep its bytes, and nobody else can find it.
inline constexpr FrameState mapped = FrameState{1} << 26;
inline constexpr FrameState valid = FrameState{1} << 27;
// Hits count up to 3 here, and replacement counts down.
inline constexpr FrameState one_reuse = FrameState{1} << 30;
inline constexpr FrameState reuses = 3 * one_reuse;

}  // namespace state

// ThreadSanitizer does not support fences, and the reads that this one orders are hidden from it.
inline void order_page_bytes(std::memory_order order) noexcept {
#ifdef __SANITIZE_THREAD__
  std::atomic_signal_fence(order);
#else
  std::atomic_thread_fence(order);
#endif
}

// The beginning of a frame's descriptor.
//
// An optimistic reader takes the version, checks the tag and the state, reads the page's bytes, and
// then checks the state and the version again, in that order. Whoever changes the bytes first makes
// the state unfit, with the exclusive latch or by taking the frame, and raises the version before
// the state is fit again. So a reader that saw any changed byte finds either the unfit state or the
// new version. The tag is changed before the version, so a reader never pairs a new version with an
// old tag.
struct FrameHead {
  static constexpr std::size_t descriptor_bytes = 64;

  [[nodiscard, gnu::always_inline]] bool holds(const OpenFile& owner, BlockNumber number) const {
    return block.load(std::memory_order_relaxed) == number &&
           file.load(std::memory_order_relaxed) == &owner;
  }

  // Whether the page is there, nobody is changing it, and the state also has `flags`.
  [[nodiscard, gnu::always_inline]] bool is_stable(FrameState flags = 0) const {
    const FrameState wanted = state::mapped | state::valid | flags;
    return (bits.load(std::memory_order_acquire) & (wanted | state::exclusive)) == wanted;
  }

  mutable Shared<FrameState> bits;
  Shared<std::uint64_t> version;  // It is 0 only in a frame that has never held a page.
  Shared<OpenFile*> file;         // Follow it only while the frame is mapped and must stay so.
  Shared<BlockNumber> block;
  Shared<std::uint32_t> next;         // In its bucket.
  Shared<std::uint32_t> latch_owner;  // The number of the thread that took the exclusive latch.
};

// A frame, and the version that it had. There is none if `frame` is null.
struct FrameVersion {
  FrameHead* frame = nullptr;
  std::uint64_t version = 0;
  const std::byte* bytes = nullptr;
};

// Finds one file's pages in the pool's hash table. It never changes once the file is open.
struct PageIndex {
  // A link is a frame's number plus 1, or 0. A bucket is a link, and this bit as a lock.
  static constexpr std::uint32_t bucket_lock = std::uint32_t{1} << 31;

  // Multiplying by the golden ratio spreads consecutive numbers with hardly a collision.
  [[nodiscard]] std::uint64_t hash(BlockNumber block) const {
    return (key_base + block) * 0x9E3779B97F4A7C15;
  }

  // A file's blocks go round the table in order, and each lap starts at a place of its own. Blocks
  // of one lap never collide, whatever their stride, and neighbours share a cache line.
  [[nodiscard]] std::uint64_t start_of_lap(std::uint64_t lap) const {
    return hash(lap) >> (64 - bucket_bits);
  }
  // A descent waits for this at each level, so the first lap takes a branch and no multiplication.
  [[nodiscard, gnu::always_inline]] Shared<std::uint32_t>& bucket(BlockNumber block) const {
    if (block <= bucket_mask) [[likely]] {
      return buckets[(first_bucket + block) & bucket_mask];
    }
    return buckets[(start_of_lap(block >> bucket_bits) + block) & bucket_mask];
  }

  // While another thread changes the table, this may miss, or give a frame that is being reused.
  template <bool WantsBytes = false>
  [[nodiscard, gnu::always_inline]] FrameVersion find(BlockNumber block) const {
    std::uint32_t link = bucket(block).load(std::memory_order_acquire) & ~bucket_lock;
    while (link != 0) {
      const std::size_t number = std::size_t{link} - 1;
      auto* frame = reinterpret_cast<FrameHead*>(frames + (number * FrameHead::descriptor_bytes));
      // The page's header and first slots will be wanted next, and can arrive with the descriptor.
      const std::byte* bytes = pages + (number << page_shift);
      if constexpr (WantsBytes) {
        for (std::size_t line = 0; line < 4; ++line) __builtin_prefetch(bytes + (line * 64));
      }
      const std::uint64_t version = frame->version.load(std::memory_order_acquire);
      if (frame->holds(*file, block)) [[likely]] {
        return {frame, version, bytes};
      }
      link = frame->next.load(std::memory_order_acquire);
    }
    return {};
  }

  Shared<std::uint32_t>* buckets = nullptr;
  std::byte* frames = nullptr;
  const std::byte* pages = nullptr;
  std::uint32_t page_bytes = 0;
  std::uint16_t page_shift = 0;
  std::uint16_t bucket_bits = 0;
  std::uint32_t bucket_mask = 0;
  std::uint32_t first_bucket = 0;
  FrameStore* store = nullptr;

  const OpenFile* file = nullptr;
  std::uint64_t key_base = 0;
  std::uint32_t file_hits = 0;  // These two are places in ThreadCounts.
  std::uint32_t pool_hits = 0;
  std::uint32_t process = 0;  // A hit must take the long way unless the thread's is the same.
};

// A thread's own counters. One comparison tells that it has them, and that it is not in a child of
// the process that opened the file.
struct ThreadCounts {
  [[gnu::always_inline]] void add(std::uint32_t place, std::uint64_t amount) const {
    Shared<std::uint64_t>& count = counts[place];
    count.store(count.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }

  Shared<std::uint64_t>* counts = nullptr;
  std::uint32_t process = 0;  // ProcessMark::number. It is 0 without `counts`, and after a fork.
};

PAGEIO_API extern constinit thread_local ThreadCounts this_thread_counts;

}  // namespace pageio::detail
