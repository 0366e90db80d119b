// What stands behind a BufferPool: its parts, and the files that are open in it.
//
// Ownership runs one way, so that handles can be destroyed in any order:
//
//   BufferPool, File, a stream, an asynchronous operation --> Pool --> FileTable --> OpenFile
//
// All but the first of those owners also share the files that they use, which lets them go on
// asking a file that has been closed. Each declares its pool first, so that it lets go of that
// last.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <memory>
#include <optional>
#include <vector>

#include "buffer/file_pages.hpp"
#include "file/file_table.hpp"
#include "io/io.hpp"
#include "os/fork.hpp"
#include "pool/page_loader.hpp"
#include "writeback/write_back.hpp"

namespace pageio::detail {

// Thread-safe. The members that mirror the public API have its contracts.
class Pool {
 public:
  static Result<std::shared_ptr<Pool>> open(const PoolOptions& options);

  [[nodiscard]] FrameStore& store() const { return *store_; }
  [[nodiscard]] Io& io() { return io_; }
  [[nodiscard]] PageLoader& loader() { return loader_; }
  [[nodiscard]] WriteBack& write_back() { return write_back_; }
  [[nodiscard]] FilePages pages_of(const OpenFile& file) const { return {*store_, file}; }
  [[nodiscard]] FileTable& files() { return files_; }
  [[nodiscard]] bool in_forked_child() const { return process_.in_forked_child(); }
  [[nodiscard]] EffectiveSettings effective() const;

  // Fails with: closed, wrong_process.
  Result<void> check_open(const char* operation) const;

  // `borrowed` is a descriptor that the caller keeps, or -1 to open `path`.
  Result<std::shared_ptr<OpenFile>> open_file(const std::filesystem::path& path,
                                              const FileOptions& options, int borrowed = -1);
  enum class Sync : std::uint8_t { no, yes };  // File::write_back, or File::flush.
  Result<void> flush(OpenFile& file, Sync sync, const std::stop_token& stop = {});
  Result<void> drop_clean_pages(OpenFile& file);
  Result<void> truncate(OpenFile& file, std::uint64_t pages, std::optional<Lsn> record_end);
  Result<void> close_file(OpenFile& file);
  Result<void> discard_file(OpenFile& file);
  // What the destructor of a File does. The pool's next checkpoint or close tells of a failure.
  void close_file_unattended(OpenFile& file);

  Result<void> forget_copies(const std::filesystem::path& path);
  [[nodiscard]] std::optional<Lsn> oldest_dirty_lsn();
  [[nodiscard]] PoolStats stats() const;
  // Those of one file, or of all.
  [[nodiscard]] std::vector<RequestInFlight> requests_in_flight(const OpenFile* file) const;
  Result<void> close();
  Result<void> discard();
  void close_unattended();

  FileTable::Files changed_files();  // In the order of their opening.
  // The dirty pages that a call must write. With an LSN, only those whose oldest change is no
  // later. Fails with: page_held.
  Result<std::vector<FrameSnapshot>> pages_to_write(const FileTable::Files& files,
                                                    const char* operation, Lsn up_to = no_lsn);

  os::Mutex resize_mutex{os::LockRank::pool_resize};

 private:
  Pool(FrameStore::Owner store, std::unique_ptr<Io> io, const PoolOptions& options,
       std::filesystem::path double_write_path);

  Result<void> flush_log_before_truncation(OpenFile& file, std::optional<Lsn> record_end)
      REQUIRES(file.resize_mutex);
  Result<void> check_not_pinned(const OpenFile& file, const char* operation,
                                BlockNumber first = 0) const;
  Result<void> check_latches(std::vector<FrameSnapshot>& dirty_pages, const char* operation);
  bool wait_if_left(OpenFile& file, Frame* left);
  void drop_pages(OpenFile& file) REQUIRES(file.closing_mutex);
  // Drops the file's pages as a crash would, even if they are pinned.
  void abandon_file(OpenFile& file);
  void write_unattended(const OpenFile& file);
  // Closes the files that are left with `close_one`, and then ends the pool.
  void end(void (Pool::*close_one)(OpenFile&));

  const FrameStore::Owner store_;
  const os::ProcessMark process_;
  const std::unique_ptr<Io> own_io_;
  Io& io_ = *own_io_;
  WriteBack write_back_;
  PageLoader loader_{*store_, io_, write_back_};
  DirectoryTable directories_;
  double_write::Context copies_;
  DoubleWrite double_write_;
  FileContext file_context_{io_, store_->index(), directories_, double_write_};
  FileTable files_;
};

// As BufferPool's, but a checkpoint leaves changes_lost to FileTable::take_untold_failure.
Result<void> take_checkpoint(Pool& pool, const CheckpointOptions& options);
// Several at once. It counts those that it has come to, and goes on after a failure.
Result<void> sync_files(Pool& pool, const FileTable::Files& files, const std::stop_token& stop,
                        std::uint64_t& synced);
Result<void> resize(Pool& pool, std::size_t pool_bytes);
Result<void> note_write(Pool& pool, OpenFile& file, std::uint64_t offset,
                        std::span<const std::byte> bytes);
Result<void> refresh(Pool& pool, OpenFile& file, BlockNumber first);
PageList resident_pages(Pool& pool);
Result<void> warm_up(const std::shared_ptr<Pool>& pool, PageList list,
                     std::function<void(std::uint64_t)> on_end);

// Starts the reads of absent pages, and returns their number. It stops where a stream would wait:
// for a slot, or for the write of a dirty victim.
std::size_t prefetch(Pool& pool, OpenFile& file, std::vector<BlockNumber> missing);

// How the library gets at a handle's pool.
struct PoolAccess {
  static const std::shared_ptr<Pool>& of(const BufferPool& pool) { return pool.pool_; }
};

// How the library gets at a handle's file and pool. An empty handle has neither.
struct FileAccess {
  static const std::shared_ptr<OpenFile>& of(const File& file) { return file.file_; }
  static const std::shared_ptr<Pool>& pool_of(const File& file) { return file.pool_; }
  static File handle(std::shared_ptr<Pool> pool, std::shared_ptr<OpenFile> file) {
    File handle;
    handle.pool_ = std::move(pool);
    handle.index_ = {file, &file->index};
    handle.file_ = std::move(file);
    return handle;
  }
};

}  // namespace pageio::detail
