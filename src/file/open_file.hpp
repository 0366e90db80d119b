// A file's descriptor, size and durability. Its pages are FrameStore's business.
//
// Invariant 10: a sync covers size changes and a new directory entry. After a failed sync, no later
// one of that file reports success, and neither does one of changes to a file that was deleted.
// Invariant 12: a writer's lock is on the open file that workers and rings share, so no write of a
// dead host can land after its successor has the lock. Without FileOptions::lock, that is up to the
// caller.
#pragma once

#include <pageio/file.hpp>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "file/changed_files.hpp"
#include "file/directory.hpp"
#include "file/double_write/double_write.hpp"
#include "file/lsns.hpp"
#include "file/partition_set.hpp"
#include "file/size_watch.hpp"
#include "io/batch.hpp"
#include "os/file.hpp"
#include "os/file_lock.hpp"
#include "os/fork.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

using double_write::DoubleWrite;
using double_write::FileCopies;

// What the files of one pool share. Whoever refers to a file keeps all this alive.
struct FileContext {
  Io& io;
  const PageIndex index;  // With the members that do not depend on the file.
  DirectoryTable& directories;
  DoubleWrite& double_write;
  ChangedFiles changed_files{};
};

// Thread-safe. It outlives its closing for as long as a handle or a stream refers to it. It never
// calls up into the pool: Pool takes it through each step that also involves its pages.
class OpenFile final : private IoClient {
 public:
  // `borrowed` is a descriptor that the caller keeps, or -1 to open `path`.
  OpenFile(FileContext& context, const std::filesystem::path& path, const FileOptions& options,
           int borrowed);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { delete parsed_path_.load(); }

  // The file that `open` will find, if it is one that exists by now and `open` must make a
  // descriptor for it.
  [[nodiscard]] std::optional<os::FileIdentity> identity_at_path() const NO_THREAD_SAFETY_ANALYSIS;

  // The two steps of opening, between which the pool makes sure that it has the file only once. No
  // other thread knows of the file yet, so they take no lock.
  Result<os::FileIdentity> open(const FileOptions& options) NO_THREAD_SAFETY_ANALYSIS;
  Result<void> start(const FileOptions& options) NO_THREAD_SAFETY_ANALYSIS;

  // Removes the file if this opening, which has failed, was to create it and did.
  void undo_creation(const Error& failure) const;

  // Gives up the lock, and hands over the descriptor. The file must be `closed` and have no pages.
  os::Descriptor release();

  [[nodiscard]] const std::string& path() const { return path_; }
  // It is made when it is first asked for, since its list of components would add a third to the
  // size of a file that is not in use. Null if there is no memory.
  [[nodiscard]] const std::filesystem::path* parsed_path() const noexcept;
  [[nodiscard]] const IoTarget& target() const { return target_; }
  [[nodiscard]] const os::FileIdentity& identity() const { return identity_; }
  [[nodiscard]] std::uint32_t inode_generation() const { return inode_generation_; }
  [[nodiscard]] std::uint64_t size_bytes() const {
    return (block_count << index.page_shift) + partial_bytes_;
  }

  // The holder of `closing_mutex` changes the state. Only an open file gets frames.
  enum class State : std::uint8_t { open, closing, closed };
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool is_closed() const { return state_ == State::closed; }
  void set_state(State next) REQUIRES(closing_mutex) {
    const State before = state_.exchange(next);
    PAGEIO_CHECK(before != State::closed || next == State::closed);
    state_.notify_all();
  }
  void wait_while_closing() const { state_.wait(State::closing); }

  // Fails with: closed, wrong_process.
  Result<void> check_open(const char* operation, std::optional<BlockNumber> block = {}) const;

  [[nodiscard]] Error error(std::error_code code, const char* operation,
                            std::optional<BlockNumber> block = {}, std::string detail = {}) const;

  Result<BlockNumber> extend(std::uint64_t pages, bool is_total);  // File::extend, or grow_to.
  // The size that others have given it. None of those blocks may be taken for one of zeros, so
  // `zeros_from` rises first and never falls.
  void set_size(std::uint64_t bytes) REQUIRES(resize_mutex) {
    os::raise_to(zeros_from, bytes >> index.page_shift);
    block_count = bytes >> index.page_shift;
    partial_bytes_ = static_cast<std::uint32_t>(bytes % index.page_bytes);
  }
  [[nodiscard]] FileStats stats() const;

  // The steps of a truncation. Between them the pool lowers `block_count` from `old_count`, and
  // drops the pages past it.
  Result<void> check_can_truncate(std::uint64_t pages) REQUIRES(resize_mutex);
  Result<void> finish_truncation(BlockNumber old_count) REQUIRES(resize_mutex);

  // Call these before a write that ends at `end` starts, and after it has ended. The first can
  // forbid the write.
  IoError before_write(BlockNumber end);
  void after_write() noexcept { needs_sync_ = true; }

  // Null unless it has a pipeline, or its opening found torn pages.
  [[nodiscard]] FileCopies* copies() const { return copies_.get(); }
  // Null unless its pages are copied before they are written.
  [[nodiscard]] double_write::Pipeline* pipeline() const { return pipeline_; }
  // After its sync, or those of several files.
  void write_retirements() const {
    if (pipeline_ != nullptr) pipeline_->write_retirements(*copies_);
  }
  // For a file that is being discarded, and has no pages left.
  Result<void> sync_copied_pages();

  // Call it after each change that a checkpoint must make durable.
  void note_change() { context_.changed_files.add(as_changed_); }

  // For a released file, once its losses are on record.
  void leave_changed_files() {
    context_.changed_files.remove_unless(as_changed_, [] { return false; });
  }

  // Makes the writes that have ended durable. For a released file, says if a sync failed.
  Result<void> sync();

  // The same in two steps, so that several files' syncs can overlap. The second may follow only a
  // success of the first. The file holds no lock in between, and any thread may finish the request.
  Result<void> start_sync(Batch::Then then);
  Result<void> finish_sync();

  // Has the kernel pass the writes of these blocks on to the device. It is only a hint. False if
  // there are none, or a sync is taking care of them.
  bool start_writeback(BlockNumber first, BlockNumber end);

  // For a dirty page that is being dropped. If that is because the file is `closed`, its changes
  // are lost, and `cause` says why, unless the log has them and nothing failed.
  void note_dropped_page(Lsn oldest, IoError cause) noexcept;
  [[nodiscard]] IoError cause_of_loss() const { return cause_of_loss_; }

  // Of the changes that have left the frames and are not durable.
  [[nodiscard]] Lsn oldest_lsn() const;

  // Whether changes that were written may be gone, or none can be written.
  [[nodiscard]] bool needs_recovery() const {
    return sync_failed || size_watch_.has_shrunk() || (copies_ && copies_->refusal);
  }

  const std::uint64_t id;
  const bool writable;
  mutable FileCounters counters;
  const PageIndex index;
  os::Atomic<bool> sync_failed{false};          // What the file holds may be stale.
  os::Atomic<std::uint32_t> tries_to_close{0};  // Each ends the warm-ups of the file.
  os::Atomic<BlockNumber> block_count{0};
  os::Atomic<BlockNumber> zeros_from{0};  // Later blocks have never been written.
  mutable PartitionSet with_dirty;        // FrameStore's: where it has pages that must be written.
  LeastLsn unsynced;                      // Of pages that were written, or cut off while dirty.
  LeastLsn lost;                          // Of changes that no write will ever have.
  os::Atomic<bool> has_been_changed{false};  // Between its opening and its last sync.

  // Held from marking the file `closed` until it is released, so that one closer owns the outcome.
  os::SmallMutex closing_mutex{os::LockRank::file_closing};
  os::SmallMutex resize_mutex{os::LockRank::file_resize};

 private:
  [[nodiscard]] bool may_create() const {
    return mode_ == OpenMode::create || mode_ == OpenMode::create_new;
  }
  [[nodiscard]] PageIndex own_index(PageIndex of_pool) const;
  Result<void> open_or_check_descriptor(std::filesystem::perms permissions) REQUIRES(sync_mutex_);
  Result<void> open_directory(bool is_lent) REQUIRES(sync_mutex_);
  Result<void> sync_directory() REQUIRES(sync_mutex_);
  void finished(const Transfer& sync) noexcept override;
  Result<void> wait_for_sync() REQUIRES(sync_mutex_);
  void leave_changed_files_if_durable() REQUIRES(sync_mutex_);
  Result<void> attach_to_double_write(const FileOptions& options, const os::FileStatus& status)
      REQUIRES(sync_mutex_);
  [[nodiscard]] Result<void> check_retired(IoError io_error) const;
  Error sync_failure(IoError io_error, const char* operation) REQUIRES(sync_mutex_);

  Result<void> check_can_resize(const char* operation) const;
  Result<void> cut_on_disk() REQUIRES(resize_mutex);
  bool reserve_ahead(std::uint64_t bytes) REQUIRES(resize_mutex);
  Result<void> resize(std::uint64_t pages, const char* operation) REQUIRES(resize_mutex);

  FileContext& context_;
  const os::ProcessMark process_;
  const std::string path_;
  mutable os::Atomic<const std::filesystem::path*> parsed_path_{nullptr};
  os::Atomic<State> state_{State::open};
  const OpenMode mode_;
  IoTarget target_;
  double_write::Pipeline* pipeline_ = nullptr;  // `copies_` owns it.
  std::shared_ptr<FileCopies> copies_;
  os::FileIdentity identity_;
  std::uint32_t inode_generation_ = 0;
  os::FileLock lock_ = os::FileLock::none;
  bool has_set_direct_io_ = false;
  bool was_opened_ = false;
  bool had_name_ = false;  // Before it was locked.
  ChangedFiles::Member as_changed_{id};
  os::Atomic<std::uint32_t> partial_bytes_{0};  // Of an incomplete last page.
  os::Atomic<bool> needs_sync_{false};  // It has been written or resized since its last sync began.
  LeastLsn syncing_;                    // It stays here after a failed sync.
  os::Atomic<IoError> cause_of_loss_{};
  SizeWatch size_watch_;  // Guarded by `resize_mutex`, but for its thread-safe members.

  std::uint64_t reserved_end_ GUARDED_BY(resize_mutex) = 0;  // If it is past the file's end.
  bool longer_on_disk_ GUARDED_BY(resize_mutex) = false;
  bool size_is_durable_ GUARDED_BY(resize_mutex) = false;    // Or the running sync makes it so.
  bool is_syncing_changes_ GUARDED_BY(sync_mutex_) = false;  // Until they are known to be durable.
  bool attached_ GUARDED_BY(sync_mutex_) = false;
  IoError sync_error_;  // The outcome of `running_sync_`, once that has finished.
  std::uint64_t copies_end_ GUARDED_BY(sync_mutex_) = 0;  // The records that the last sync covers.
  std::optional<IoWaitRef> running_sync_ GUARDED_BY(sync_mutex_);
  os::SmallMutex sync_mutex_{os::LockRank::file_sync};
  os::Descriptor descriptor_ GUARDED_BY(sync_mutex_);
  std::shared_ptr<Directory> directory_ GUARDED_BY(sync_mutex_);  // Until the name is durable.
  std::shared_ptr<Directory::Names> name_ GUARDED_BY(sync_mutex_);
};

}  // namespace pageio::detail
