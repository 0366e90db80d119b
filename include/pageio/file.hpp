// A file of pages, open in a pool.
#pragma once

#include <pageio/checksum.hpp>
#include <pageio/optimistic_read.hpp>
#include <pageio/page.hpp>
#include <pageio/read_stream.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace pageio {

// Opening never truncates. A file can be open in many pools for reading, or in one for writing,
// unless FileOptions::lock says otherwise.
enum class OpenMode {
  read_only,
  read_write,
  create,      // Opens the file, or creates it.
  create_new,  // Fails if it exists.
};

struct FileOptions {
  OpenMode mode = OpenMode::read_only;
  bool direct = false;  // Bypasses the kernel's page cache.
  Checksum checksum = Checksum::none();
  BlockNumber first_block = 0;  // What checksums call the first page, for segmented tables.

  // Whether growing the file reserves its disk space, so that a full disk shows at once and not in
  // a later write. On btrfs, reserving turns compression off for the file.
  bool reserve_space = true;

  // Whether to take pageio's lock, which is flock: shared for read_only, and otherwise exclusive.
  // Without it, you must keep writers away. A killed host's last writes can land late, so use a
  // lock that lasts as long as the open file does: flock or an OFD lock, on a descriptor that you
  // give to BufferPool::open_descriptor.
  bool lock = true;

  // Those of a file that is created, less the process's umask.
  std::filesystem::perms permissions{0666};

  // A writer is refused if `checksum`, `first_block` or the size of a page is not what the file's
  // pages were written with. This says that you mean to change them, and will rewrite every page.
  bool change_checksum = false;

  // A crash can leave a page half old and half new. So a writer first makes a copy of each page
  // durable, in the file's folder, and the next opening repairs what was torn. Turn it off if your
  // log has page images, or if you never overwrite a page. See docs/reference/torn-pages.md.
  bool repair_torn_pages = true;
};

// What the opening of a file found after a crash. The blocks ascend.
struct TornPages {
  std::vector<BlockNumber> repaired{};
  // These may be torn, but nothing proved that their copies belong to this file, so they were left
  // as they are. Reading one fails with corrupt_page, until it is overwritten.
  std::vector<BlockNumber> doubtful{};
};

namespace detail {
class Pool;
struct FileAccess;
}  // namespace detail

// Made by BufferPool::open_file. Move-only. Its members are thread-safe, and each that returns a
// Result can also fail with `closed` and `wrong_process`.
class PAGEIO_API File {
 public:
  File() noexcept = default;  // A file that is closed.
  File(File&& other) noexcept = default;
  File& operator=(File&& other) noexcept;

  // Writes the dirty pages, syncs and closes. Assigning over a File does the same. It never waits
  // for a latch and never calls the log hook, so a page that would need either is lost. If the log
  // has its changes, BufferPool::lost_changes lists them. Any other loss or failure fails the
  // pool's next checkpoint or close with changes_lost. Pins and guards stay valid.
  ~File();

  // As it was given. Valid while this handle has the file.
  [[nodiscard]] const std::filesystem::path& path() const noexcept;

  // The size at opening, as this handle has changed it since. An incomplete last page is no block.
  [[nodiscard]] BlockNumber block_count() const noexcept;
  [[nodiscard]] std::uint64_t size_bytes() const noexcept;

  // Pins `block`, reading it if it is absent. May block on I/O, and on an `overwrite` of a page
  // that was absent, which is a wait for its latch. Fails with: out_of_range, page_held,
  // corrupt_page, file_shrank, pool_exhausted, worker_failed, sync_failed, the errno of the read,
  // or, if no unpinned frame is clean, the failure of the write or the log hook that was to free
  // one. A failure is not remembered: the next call tries again.
  Result<Pin> pin(BlockNumber block) const;

  // Pins `block` only if it is in the pool, and its read has ended well. It starts no read and
  // waits for none; under Method::sync, a prefetched page is read only when `pin` asks for it.
  // While other threads change the pool, it can miss a page that is there.
  [[nodiscard]] std::optional<Pin> try_pin(BlockNumber block) const;

  // Starts the reads of those blocks that are absent, sorted and merged, and returns how many pages
  // that was. It is a hint, and waits for no read, write or frame. It passes over blocks past the
  // end, and leaves out what is beyond a quarter of the pool; the first blocks are preferred. A
  // read that fails is tried again by `pin`. Fails with: invalid_argument.
  Result<std::size_t> prefetch(BlockRange range) const;
  Result<std::size_t> prefetch(std::span<const BlockNumber> blocks) const;
  Result<std::size_t> prefetch(std::initializer_list<BlockNumber> blocks) const {
    return prefetch(std::span(blocks));
  }

  // `pin`, then wait for the latch. `write` also fails with: read_only.
  Result<ReadGuard> read(BlockNumber block) const;
  Result<WriteGuard> write(BlockNumber block) const;

  // Looks at the page without keeping it or latching it, so that any number of threads can read it
  // without meeting. It blocks and fails as `pin` does. By default it never waits for a latch: if a
  // writer has the page for more than a moment, the result does not validate.
  Result<OptimisticRead> read_optimistic(BlockNumber block,
                                         IfLatched if_latched = IfLatched::go_on) const;

  // As `write`, but the page is neither read nor verified: it comes zeroed and dirty. For new
  // pages, and for repairing a torn one from the log. WriteGuard::abandon puts the old page back,
  // and so does an exception that unwinds past the guard. Any other release stores the new one.
  //
  // If the old page is only in the file, other calls for it wait for the guard's end, as they would
  // for a read, and this thread's fail with page_held. The statistics count an overwrite as a hit.
  // Also fails with: out_of_memory, for the copy of an old page that is in the pool.
  Result<WriteGuard> overwrite(BlockNumber block) const;

  // Streams over blocks of this file. Fails with: invalid_argument. `stream({3, 7})` is a list of
  // two blocks, which the stream keeps; a range is `BlockRange::between(3, 7)`.
  Result<ReadStream> stream(BlockRange range, const StreamOptions& options = {}) const;
  Result<ReadStream> stream(std::vector<BlockNumber> blocks,
                            const StreamOptions& options = {}) const;
  Result<ReadStream> stream(BlockCallback callback, const StreamOptions& options = {}) const;

  // Appends `pages` pages of zeros, and returns the first one's number. It blocks on a system call,
  // so a load should ask for many pages at a time. It reserves their disk space, unless the options
  // say otherwise; on a copy-on-write file system, rewriting a page can still give ENOSPC. Fails
  // with: read_only, partial_page, file_grew, file_shrank, or an errno such as ENOSPC.
  Result<BlockNumber> extend(std::uint64_t pages) const;

  // Extends the file to `pages` pages, unless it has that many: for redo. Fails as `extend` does.
  Result<void> grow_to(std::uint64_t pages) const;

  // Cuts the file to `pages` pages, and drops the rest, dirty or not, and an incomplete last page.
  // It first has the log made durable for every change in the pool, and up to `record_end` if the
  // truncation has a record of its own. Blocks on I/O. Fails, changing nothing, with: read_only,
  // out_of_range, file_grew, file_shrank, the log hook's failure, or busy if one of those pages is
  // pinned. After an errno of the file's they are gone too, and the next change of size, flush or
  // checkpoint finishes the work. A change that another thread makes to those pages during the call
  // is cut off with them.
  Result<void> truncate(std::uint64_t pages, std::optional<Lsn> record_end = {}) const;

  // Writes the pages that were dirtied before the call, and returns when those writes have ended.
  // It does not sync, so the changes then survive the death of the process, but not a power cut.
  // It blocks as `flush` does. Fails with: page_held, file_shrank, the log hook's failure, or the
  // errno of a write, whose pages stay dirty.
  Result<void> write_back() const;

  // BufferPool::checkpoint for this file alone. It leaves changes_lost to that call.
  Result<void> flush() const;

  // Removes the file's clean pages from the pool. Waits for its requests in flight. Fails with:
  // busy.
  Result<void> drop_clean_pages() const;

  // These two keep the pool in step with a read_only file that is changed in some other way. Call
  // them after the change. Holders of a latch keep the old bytes, and nobody waits for them. They
  // wait for reads in flight, and fail with: invalid_argument for a file that the pool may write.

  // Says that the file now has `bytes` at `offset`, and so is at least that long.
  Result<void> note_write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  // Drops the pages from `first` on, and takes the file's size anew. Also fails with an errno.
  Result<void> refresh(BlockNumber first = 0) const;

  // Writes the dirty pages, syncs and closes. After busy, page_held or a failed write the file is
  // still open, and a later try may succeed. After file_shrank or file_deleted it is open, and can
  // only be read and discarded. After a failed sync it is closed and needs recovery.
  Result<void> close();

  // Closes without writing. Fails with: busy, if a page was pinned before the call. With
  // `repair_torn_pages` it also syncs what was written, so that the copies can go. If that gives an
  // errno, the file is closed all the same, and its copies stay.
  Result<void> discard();

  // These never wait for I/O, and work on a closed file too.
  [[nodiscard]] TornPages torn_pages() const;
  [[nodiscard]] FileStats stats() const;
  [[nodiscard]] std::vector<RequestInFlight> requests_in_flight() const;  // The oldest first.

 private:
  friend struct detail::FileAccess;

  Result<detail::FrameVersion> pin_to_look(BlockNumber block, IfLatched if_latched) const;

  std::shared_ptr<detail::Pool> pool_;
  std::shared_ptr<detail::OpenFile> file_;
  std::shared_ptr<const detail::PageIndex> index_;  // It is a part of `*file_`.
};

[[gnu::always_inline]] inline Result<OptimisticRead> File::read_optimistic(
    BlockNumber block, IfLatched if_latched) const {
  const detail::PageIndex* index = index_.get();
  if (index == nullptr) [[unlikely]] {
    return Error(Errc::closed);
  }
  detail::FrameVersion seen = detail::find_hot_page(*index, block);
  if (seen.frame == nullptr) [[unlikely]] {
    const Result<detail::FrameVersion> pinned = pin_to_look(block, if_latched);
    if (!pinned) return pinned.error();
    seen = *pinned;
  }
  return OptimisticRead(*index, block, seen);
}

}  // namespace pageio
