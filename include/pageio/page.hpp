// Handles on a page in the pool. A pin keeps the page there; a guard also holds its latch.
//
// All are move-only, may be empty, can be released on any thread, and may outlive their file and
// their pool. One handle is for one thread at a time. Latches are not recursive: a thread that
// latches a page twice may wait for ever. A call that meets a latch that was taken on its own
// thread waits a second, in case the guard has moved, and then fails with Errc::page_held.
#pragma once

#include <pageio/result.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace pageio {

class OptimisticRead;
class ReadGuard;
class WriteGuard;

namespace detail {

class FrameStore;
struct Frame;

enum class Hold : std::uint8_t { pin, shared, exclusive };

struct PageRef {
  // A copy of the whole would go through memory in wider pieces than were just stored there, and
  // stall for as long as the rest of a hit takes.
  [[nodiscard, gnu::always_inline]] PageRef by_members() const noexcept {
    return {frame, store, {bytes.data(), bytes.size()}, block, tag};
  }

  Frame* frame = nullptr;
  FrameStore* store = nullptr;
  std::span<std::byte> bytes{};
  BlockNumber block = 0;
  std::uint64_t tag = 0;
};

PAGEIO_API void release(Frame& frame, FrameStore& store, Hold hold) noexcept;

// What the three handles have in common.
template <Hold Held>
class PageHandle {
 public:
  PageHandle() = default;
  explicit PageHandle(const PageRef& page) noexcept : page_(page.by_members()) {}
  PageHandle(PageHandle&& other) noexcept : page_(other.take()) {}
  PageHandle& operator=(PageHandle&& other) noexcept {
    const PageRef page = other.take();
    release();
    page_ = page;
    return *this;
  }
  ~PageHandle() { release(); }

  // False if empty. Only `release` and assignment may be used on an empty handle.
  explicit operator bool() const noexcept { return page_.frame != nullptr; }

  [[nodiscard]] BlockNumber block() const noexcept { return page_.block; }

  // The tag of the stream item that asked for the page, or 0.
  [[nodiscard]] std::uint64_t tag() const noexcept { return page_.tag; }

  // Lets go of the page and leaves the handle empty. Never blocks.
  void release() noexcept {
    if (Frame* frame = std::exchange(page_.frame, nullptr)) {
      detail::release(*frame, *page_.store, Held);
    }
  }

 protected:
  template <Hold Other>
  friend PageRef take_page(PageHandle<Other>& handle);

  [[nodiscard]] const PageRef& page() const noexcept { return page_; }

  PageRef take() noexcept {
    PageRef page = page_.by_members();
    page_.frame = nullptr;
    return page;
  }

 private:
  PageRef page_;
};

// Empties a pin or a guard, whose hold passes to the caller.
template <Hold Held>
PageRef take_page(PageHandle<Held>& handle) {
  return handle.take();
}

}  // namespace detail

// Keeps a verified page in the pool. Latch it to see its bytes.
class PAGEIO_API Pin : public detail::PageHandle<detail::Hold::pin> {
 public:
  using PageHandle::PageHandle;

  // These block until they have the latch. Neither readers nor writers starve. A waiting writer
  // goes before later readers.
  [[nodiscard]] ReadGuard read() && noexcept;
  // Fails, keeping the pin, with: read_only, wrong_process, or closed if the page has been dropped
  // with its file, so that no change could be stored.
  Result<WriteGuard> write() &&;

  // The same without blocking. Success leaves this pin empty. They also fail, keeping the pin,
  // with: latched. The pool itself latches a dirty page for a moment to copy it.
  Result<ReadGuard> try_read();
  Result<WriteGuard> try_write();
};

// A pinned page with a shared latch.
class PAGEIO_API ReadGuard : public detail::PageHandle<detail::Hold::shared> {
 public:
  using PageHandle::PageHandle;

  // Valid while this guard holds the page.
  [[nodiscard]] std::span<const std::byte> bytes() const& noexcept { return page().bytes; }
  void bytes() const&& = delete;

  // Gives up the latch and keeps the pin.
  [[nodiscard]] Pin unlatch() && noexcept;

  // Gives up both. The result validates until the next writer comes. It is empty if the page has
  // been dropped, and must not outlive the page's File.
  [[nodiscard]] OptimisticRead downgrade_to_optimistic() && noexcept;
};

// A pinned page with the exclusive latch. What is changed through it is stored. The one exception
// is in a pool that uses LSNs, where a change without `mark_dirty` may be an unlogged hint: it
// causes no write, and counts in CacheStats::unmarked_changes.
class PAGEIO_API WriteGuard : public detail::PageHandle<detail::Hold::exclusive> {
 public:
  using PageHandle::PageHandle;

  // Valid while this guard holds the page. The checksum's field is filled in on the way to disk.
  [[nodiscard]] std::span<std::byte> bytes() const& noexcept { return page().bytes; }
  void bytes() const&& = delete;

  // Says that the page must be written, which spares the pool a look at whether it has changed.
  void mark_dirty() noexcept;

  // The same for a logged change. Append the record while you hold this guard, and give its end.
  // The page is not written before the log is durable up to there, and BufferPool::oldest_dirty_lsn
  // does not pass the record's start, from the latch on until the page is durable.
  void mark_dirty(Lsn record_end) noexcept;

  // Whether the page's next record must be its whole image, for recovery to survive a torn write.
  // That is so until `mark_imaged`, and again once the page has been copied for writing.
  // docs/reference/durability.md has the whole rule.
  [[nodiscard]] bool needs_image() const noexcept;

  // Takes the place of `mark_dirty`, after appending a record that has the page's image.
  void mark_imaged(Lsn record_end) noexcept;

  // Says that the engine has freed the page, so that it is not written, and is the first to be
  // evicted. It counts as dirty until the log is durable up to the end of the record that freed it.
  // From then on it may read as any version since its last checkpoint. So when you use it again,
  // fill all of it, and log that. A later mark or exclusive latch has it written again.
  void mark_dead() noexcept;
  void mark_dead(Lsn record_end) noexcept;

  // Gives up a File::overwrite: the page is as it was before, and this guard is empty. Fails,
  // keeping the guard, with: invalid_argument, for a guard that came from another call.
  Result<void> abandon();

  // Gives up the latch and keeps the pin.
  [[nodiscard]] Pin unlatch() && noexcept;

  // These end the change as a release does, but no other writer can come in between.
  [[nodiscard]] ReadGuard downgrade() && noexcept;
  [[nodiscard]] OptimisticRead downgrade_to_optimistic() && noexcept;
};

}  // namespace pageio
