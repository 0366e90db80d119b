// What stands behind a BufferPool: its parts, and the files that are open in it.
//
// Handles and streams share ownership of it, so that they can be destroyed in any order. An open
// file and its pool own each other until the file is closed.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "buffer/frame_store.hpp"
#include "file/file_table.hpp"
#include "io/io.hpp"
#include "io/start_method.hpp"
#include "os/fork.hpp"
#include "pool/page_loader.hpp"
#include "writeback/write_back.hpp"

namespace pageio::detail {

// Thread-safe. The members that mirror the public API have its contracts.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  static Result<std::shared_ptr<Pool>> open(const PoolOptions& options);

  [[nodiscard]] FrameStore& store() const { return *store_; }
  [[nodiscard]] Io& io() { return io_; }
  [[nodiscard]] PageLoader& loader() { return loader_; }
  [[nodiscard]] FileTable& files() { return files_; }
  [[nodiscard]] DirectoryTable& directories() { return directories_; }
  [[nodiscard]] bool has_custom_method() const { return effective_.method == Method::custom; }
  [[nodiscard]] bool in_forked_child() const { return process_.in_forked_child(); }
  [[nodiscard]] EffectiveSettings effective() const;
  std::uint64_t new_file_id() { return ++last_file_id_; }

  // The one object that a higher layer keeps with the pool. It is made at the first call.
  template <class T>
  T& extension() {
    const std::scoped_lock lock(extension_mutex_);
    if (!extension_) extension_ = std::make_shared<T>();
    return *static_cast<T*>(extension_.get());
  }

  // These bracket a helper's call that nobody waits for any more. It may pin a page until its I/O
  // ends, which must not make a file look busy.
  void begin_abandoned_call() { ++abandoned_calls_; }
  void end_abandoned_call() {
    if (--abandoned_calls_ == 0) abandoned_calls_.notify_all();
  }

  // Fails with: closed, wrong_process.
  Result<void> check_open(const char* operation) const;

  Result<std::shared_ptr<OpenFile>> open_file(const std::filesystem::path& path,
                                              const FileOptions& options);
  Result<void> flush(OpenFile& file);
  Result<void> drop_clean_pages(OpenFile& file);
  Result<void> drop_pages_from(OpenFile& file, BlockNumber first);  // It is then the block count.
  Result<void> close_file(OpenFile& file);
  Result<void> discard_file(OpenFile& file);
  // Even if pages are pinned.
  void abandon_file(OpenFile& file) { drop_file(file, /*changes_matter=*/true); }

  Result<void> checkpoint();
  [[nodiscard]] std::optional<Lsn> oldest_dirty_lsn() const;
  [[nodiscard]] PoolStats stats() const;
  // Those of one file, or of all.
  [[nodiscard]] std::vector<RequestInFlight> requests_in_flight(const OpenFile* file) const;
  Result<void> close();
  void abandon();

 private:
  Pool(FrameStore::Owner store, StartedMethod method, const MethodContext& context,
       LogHook flush_log);

  Result<void> check_not_latched(const CachedFile* file, const char* operation);
  Result<void> check_not_pinned(const OpenFile& file, const char* operation);
  bool drop_or_wait(OpenFile& file, FrameStore::Drop what);
  void wait_for_abandoned_calls();
  void drop_file(OpenFile& file, bool changes_matter);
  void end();

  const FrameStore::Owner store_;
  const os::ProcessMark process_;
  EffectiveSettings effective_;
  alignas(64) Io io_;
  WriteBack write_back_;
  PageLoader loader_{*store_, io_, write_back_};
  std::atomic<std::uint64_t> last_file_id_{0};
  DirectoryTable directories_;
  FileTable files_;
  std::atomic<std::uint32_t> abandoned_calls_{0};
  std::mutex extension_mutex_;
  std::shared_ptr<void> extension_;
};

// How the library gets at a handle's pool.
struct PoolAccess {
  static const std::shared_ptr<Pool>& of(const BufferPool& pool) { return pool.pool_; }
};

}  // namespace pageio::detail
