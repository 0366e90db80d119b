// The buffer pool: a cache of pages from many files, shared by many threads.
#pragma once

#include <pageio/checkpoint.hpp>
#include <pageio/file.hpp>
#include <pageio/io_options.hpp>
#include <pageio/read_stream.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace pageio {

inline constexpr std::size_t min_page_bytes = std::size_t{1} << 10;
inline constexpr std::size_t max_page_bytes = std::size_t{64} << 10;
inline constexpr std::size_t min_pool_pages = 16;

// Makes the engine's log durable at least up to the given LSN, and returns how far it is durable.
//
// The pool calls it once for a batch of writes, unless an earlier answer covers the batch. Calls do
// not overlap. One can come on any thread, inside any call that needs a frame, while the caller
// holds latches. So the hook must not use this pool, nor wait for a lock that is held around calls
// to it. If it fails, the pages stay dirty, and a caller who needed them written gets its error:
// log_failed, if it threw or answered with too little.
using LogHook = std::function<Result<Lsn>(Lsn)>;

struct PoolOptions {
  std::size_t pool_bytes = std::size_t{128} << 20;  // At least min_pool_pages pages.
  std::size_t page_bytes = 8192;  // A power of two from min_page_bytes to max_page_bytes.
  IoOptions io{};
  bool prefault = false;   // Takes all the memory at `open`, not at each frame's first use.
  bool huge_pages = true;  // Uses them where the system gives them.
  LogHook flush_log{};     // For engines that give WriteGuard::mark_dirty an LSN.

  // A thread of the pool's writes dirty pages ahead of their eviction. Without it, the callers who
  // need frames start those writes.
  bool background_writer = false;

  // Puts the pages in the process's core dumps, which then have the size of the whole pool.
  bool frames_in_core_dumps = false;

  // The most that BufferPool::resize may give the pool. 0 means `pool_bytes`. What the pool has not
  // grown to costs address space, and up to 48 bytes a page for its hash tables.
  std::size_t max_pool_bytes = 0;

  // Where the copies for FileOptions::repair_torn_pages lie, in place of `pageio.copies` in each
  // file's folder. Give the same path after a crash.
  std::filesystem::path double_write_path{};

  // The room for copies in each such file, rounded down to a power of two. Each time that half of
  // it is used, the files that were written are synced in the background.
  std::uint64_t double_write_bytes = std::uint64_t{256} << 20;
};

// Logged changes that left the pool without becoming durable: their file's destructor could not
// write them, or it was closed or discarded after a failed sync or an outside truncation, or an
// exception undid a logged overwrite.
struct LostChanges {
  std::uint64_t id = 0;          // For BufferPool::release_lost_changes.
  std::filesystem::path path{};  // As it was given to open_file.
  Lsn oldest_lsn = 0;
};

// Pages of a pool's files, for a warm restart.
struct PageList {
  struct Page {
    std::uint32_t file = 0;  // Its place in `paths`.
    BlockNumber block = 0;
  };

  std::vector<std::filesystem::path> paths{};  // As they were given to `open_file`.
  std::vector<Page> pages{};                   // The hottest first.
};

// The machine's memory, or the limit of this process's cgroup if that is lower.
PAGEIO_API std::uint64_t usable_memory_bytes();

// The size of a huge page on this system. A smaller pool gets none.
PAGEIO_API std::size_t system_huge_page_bytes() noexcept;

namespace detail {
class Pool;
struct PoolAccess;
}  // namespace detail

// Move-only. Its members are thread-safe, and each that returns a Result can also fail with
// `closed` and `wrong_process`. A pool, its files, streams and pins may be destroyed in any order.
//
// A forked child cannot use its parent's pool: the pages are not mapped there, the descriptors are
// closed, calls give `wrong_process`, and destructors do nothing.
class PAGEIO_API BufferPool {
 public:
  // Fails with: invalid_argument, out_of_memory, method_unavailable, or an errno.
  static Result<BufferPool> open(const PoolOptions& options = {});

  BufferPool() noexcept = default;  // A pool that is closed.
  BufferPool(BufferPool&& other) noexcept = default;
  BufferPool& operator=(BufferPool&& other) noexcept;

  // Does to each open file what the destructor of a File does, and ends the pool. Assigning over a
  // pool does the same. Nobody is left to hear of a failure, so call `close` if you want to know.
  ~BufferPool();

  // Waits up to a second for another pool's lock. A file that is opened for writing also keeps its
  // directory open, until its name is durable. A `create_new` that fails removes its file, unless
  // somebody else has opened that. Fails with: invalid_argument, also for a writer whose checksum
  // is not the file's, not_a_file, already_open, locked, direct_io_unsupported, out_of_memory,
  // corrupt_page for a file that is only to be read and has a torn page to repair, or an errno,
  // also if a writer's copies cannot be kept in the folder.
  Result<File> open_file(const std::filesystem::path& path, const FileOptions& options = {}) const;

  // The same for a file that you have open. Keep the descriptor open until the File is closed. The
  // pool never closes it, and leaves its locks as they are. With `direct` it may have O_DIRECT for
  // that long. Also fails with: invalid_argument for create_new, or for a descriptor that cannot do
  // what `options` ask. See docs/reference/durability.md.
  Result<File> open_descriptor(int descriptor, const FileOptions& options = {}) const;

  // Streams over many files: each item names one of this pool's. A list is copied.
  // Fails with: invalid_argument.
  Result<ReadStream> stream(std::span<const StreamItem> items,
                            const StreamOptions& options = {}) const;
  Result<ReadStream> stream(BlockCallback callback, const StreamOptions& options = {}) const;

  // Makes durable every page dirtied, and every file created or resized, before the call. The
  // options can make it paced, partial and stoppable. Others may go on reading and writing. Blocks
  // on I/O and on their exclusive latches, so hold no latch that they might wait for. Fails with:
  // page_held, sync_failed, file_shrank, file_deleted, changes_lost, operation_canceled, the log
  // hook's failure, or the errno of a write or a sync. docs/reference/durability.md says what each
  // leaves behind.
  Result<void> checkpoint(const CheckpointOptions& options = {}) const;

  // Tells the pool that the log is durable up to `lsn`. It then need not ask the log hook for the
  // pages that this covers, and cleans those first. In a pool without a hook, later pages stay
  // unwritten from the first call on, so make one before you change a page. Whoever needs such a
  // page written gets log_failed. It never blocks.
  void note_log_durable(Lsn lsn) const noexcept;

  // An LSN before which no record begins whose change may not be durable yet; nothing if all are.
  // Recovery needs the log from there on, or from its end as it was before this call, if that is
  // less. It errs on the low side, so it can be below an earlier answer. Lost changes count too,
  // and an empty handle gives 0. Takes time in proportion to the dirty pages and the changed files.
  [[nodiscard]] std::optional<Lsn> oldest_dirty_lsn() const;

  // Lost changes hold back `oldest_dirty_lsn` until their file has been opened again and redone,
  // and File::flush or File::close has succeeded. If that will never be, because the file was
  // deleted or replaced by a copy, release them. That fails with: invalid_argument, for an id that
  // is not in the list.
  [[nodiscard]] std::vector<LostChanges> lost_changes() const;
  Result<void> release_lost_changes(std::uint64_t id) const;

  // Durably forgets what a crash has left for a file that is not open for writing. Its pages are
  // then served as they are, even those that are torn or doubtful. Fails with: already_open,
  // locked, or an errno.
  Result<void> forget_copies(const std::filesystem::path& path) const;

  // Changes the size of a running pool, to at least min_pool_pages pages and at most
  // PoolOptions::max_pool_bytes. Other threads go on meanwhile. Shrinking evicts the coldest pages,
  // writes the dirty ones that leave their frames, and gives memory back to the system. It waits
  // up to a second for each pinned page. After a failure the pool has its old size. Fails with:
  // invalid_argument, out_of_memory, busy if a page stays pinned, or the failure of a write or of
  // the log hook.
  Result<void> resize(std::size_t pool_bytes) const;

  // Takes time in proportion to the pool's size, and holds up no other thread for long.
  [[nodiscard]] PageList resident_pages() const;

  // Reads the listed pages on a thread of the pool's, as deep as look-ups allow, until no frame is
  // free. It passes over files that are not open now, blocks past their ends, and reads that fail.
  // At its end, that thread calls `on_end`, which must not throw, with the number of pages that it
  // asked for. Closing or destroying the pool stops it, and waits for that call. Fails with:
  // invalid_argument, or the errno with which no thread could be started.
  Result<void> warm_up(PageList list, std::function<void(std::uint64_t pages)> on_end = {}) const;

  // Changes IoOptions::io_workers of a running pool. Workers start and end in the background.
  // Fails with: invalid_argument, also if the method has no workers.
  Result<void> set_io_workers(std::optional<std::uint32_t> count) const;

  // Closes every file as File::close does, with the same errors, then ends the workers and frees
  // the memory. If a file stays open, so does the pool. Also fails with: changes_lost, and is then
  // closed all the same.
  Result<void> close();

  // Ends the pool as a crash would: it waits for the requests in flight, and drops the other dirty
  // pages of all its files. Pins and guards stay valid.
  Result<void> discard();

  // These never wait for I/O, and work on a closed pool too. An empty handle gives defaults.
  [[nodiscard]] std::size_t page_bytes() const noexcept;
  [[nodiscard]] std::size_t frame_count() const noexcept;
  [[nodiscard]] EffectiveSettings effective() const;
  [[nodiscard]] PoolStats stats() const;
  [[nodiscard]] std::vector<RequestInFlight> requests_in_flight() const;  // The oldest first.

 private:
  friend struct detail::PoolAccess;

  std::shared_ptr<detail::Pool> pool_;
};

}  // namespace pageio
