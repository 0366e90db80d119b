// A look at a page that takes neither a pin nor a latch. docs/reference/reading.md is its manual.
#pragma once

#include <pageio/detail/page_index.hpp>
#include <pageio/page.hpp>
#include <pageio/result.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace pageio {

// What File::read_optimistic does about a page that a writer has.
enum class IfLatched : std::uint8_t {
  go_on,  // The result does not validate.
  wait,   // It waits its turn as a reader would.
};

namespace detail {

// An empty read refers to these, so that validation needs no test for it.
inline constinit FrameHead no_frame{};
inline constexpr PageIndex no_index_of_pages{};

}  // namespace detail

// Made by File::read_optimistic. It holds nothing, so it can be copied and dropped freely, and used
// on any thread. It must not outlive the File object that has its file.
class PAGEIO_API OptimisticRead {
 public:
  // An empty one has no bytes, and never validates.
  OptimisticRead() noexcept : OptimisticRead(detail::no_index_of_pages, 0, {&detail::no_frame}) {}

  // These copy member by member, which keeps them in registers. GCC would copy the whole through
  // memory, and stall on that for as long as the rest of a hit takes.
  OptimisticRead(const OptimisticRead& other) noexcept
      : OptimisticRead(*other.index_, other.block_, other.seen_) {}
  // NOLINTNEXTLINE(cert-oop54-cpp,bugprone-unhandled-self-assignment): it owns nothing.
  [[gnu::always_inline]] OptimisticRead& operator=(const OptimisticRead& other) noexcept {
    index_ = other.index_;
    block_ = other.block_;
    seen_.frame = other.seen_.frame;
    seen_.version = other.seen_.version;
    seen_.bytes = other.seen_.bytes;
    return *this;
  }

  explicit operator bool() const noexcept { return seen_.bytes != nullptr; }  // False if empty.

  [[nodiscard]] BlockNumber block() const noexcept { return block_; }

  // The addresses stay readable whatever is closed, but what they hold can change at any moment,
  // even into another page. Trust nothing that you have read here until `validate` says so.
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return {seen_.bytes, index_->page_bytes};
  }

  // True if all that was read from `bytes` so far is what the page has held since
  // `read_optimistic`. False if the page has been latched exclusively or has left the pool since
  // then, or was latched exclusively at that time. It can be called any number of times.
  [[nodiscard, gnu::always_inline]] bool validate() const noexcept {
    detail::order_page_bytes(std::memory_order_acquire);
    return seen_.frame->is_stable() &&
           seen_.frame->version.load(std::memory_order_relaxed) == seen_.version;
  }

  // These latch the page only if it has not changed, so success also validates. They wait their
  // turn as File::read and File::write do, even if it changes meanwhile, so keep to the same latch
  // order. They fail with: page_changed, pool_exhausted if the page has too many pins,
  // wrong_process, and `write` with read_only.
  Result<ReadGuard> read() const;
  Result<WriteGuard> write() const;

  // The same without blocking. They also fail with: latched, if another thread has the latch or
  // waits for it.
  Result<ReadGuard> try_read() const;
  Result<WriteGuard> try_write() const;

 private:
  friend class File;
  friend class ReadGuard;

  OptimisticRead(const detail::PageIndex& index, BlockNumber block,
                 const detail::FrameVersion& seen) noexcept
      : index_(&index), block_(block), seen_{seen.frame, seen.version, seen.bytes} {}

  template <class Guard>
  Result<Guard> latch(detail::Hold hold, IfLatched if_latched) const;

  const detail::PageIndex* index_;
  BlockNumber block_;
  detail::FrameVersion seen_;
};

namespace detail {

// The whole of a hit on a page that replacement knows to be hot. Any other page must be pinned for
// a moment, which is how replacement learns of it.
[[gnu::always_inline]] inline FrameVersion find_hot_page(const PageIndex& index,
                                                         BlockNumber block) {
  if (this_thread_counts.process != index.process) [[unlikely]] {
    return {};
  }
  const FrameVersion seen = index.find</*WantsBytes=*/true>(block);
  if (seen.frame == nullptr || !seen.frame->is_stable(state::reuses)) [[unlikely]] {
    return {};
  }
  this_thread_counts.add(index.file_hits, 1);
  this_thread_counts.add(index.pool_hits, 1);
  return seen;
}

}  // namespace detail
}  // namespace pageio
