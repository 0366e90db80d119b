// Takes the writes of one folder's files through their double-write file.
//
// Invariant 13: from the start of a page's write until its file has been synced, the double-write
// file durably describes each version that the page's sectors can come from, and has the bytes of
// one that is no older than the last checkpoint.
//
//   stage --> queue --> append a record, and sync it --> write home --> sync home --> retire
//
// Threads take turns at the double-write file, in the order of their coming. A turn takes all that
// is queued, so those pages share one sync, and the queue fills again meanwhile. Where the method
// allows threads, a helper takes those turns, and nobody who only needs a frame waits for a sync.
//
// When a half is full, the pipeline turns to the other. A helper at once begins to sync the files
// that have entries in the full one, which is then free long before it is needed again.
//
// Entries that no sync can free are those of a file whose sync has failed, or that was closed with
// suspect pages. Then all the other entries are retired, the double-write file is left as a crash
// would leave it, and the pipeline goes on with a new one.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "file/double_write/held_writes.hpp"
#include "file/double_write/record.hpp"
#include "io/batch.hpp"

namespace pageio::detail::double_write {

// Thread-safe. The members may block on I/O. Only `attach` needs memory to succeed.
class Pipeline : public std::enable_shared_from_this<Pipeline> {
 public:
  Pipeline(Context& context, std::filesystem::path first, std::optional<unsigned> owner);

  // Makes the double-write file if there is none. On a full disk, it leaves that to a later write.
  Result<void> attach(const std::shared_ptr<FileCopies>& file);
  IoError record_suspects(FileCopies& file);
  // Before a file is opened that may have left its entries here.
  IoError let_go_of_closed_files();
  // The file has no writes in flight. Its entries go for good, unless recovery needs them.
  void detach(FileCopies& file) noexcept;

  // Sees to it that Context::start_writes gets them. A caller that will only wait for that takes
  // their turn itself.
  void write(std::span<const PageWrite> writes, Batch::Then then);

  // These bracket a sync of the file. The first waits for the writes that have entries.
  [[nodiscard]] std::uint64_t begin_sync(FileCopies& file);
  void end_sync(FileCopies& file, std::uint64_t begun);
  // Writes down what those have retired. If a power cut loses that, recovery finds pages that are
  // whole. So it syncs only for an announcement, under which a page that decays would pass for
  // torn.
  void write_retirements(const FileCopies& file);

  // Syncs the file, if it has entries that need that.
  IoError sync_written(FileCopies& file);
  // For a file that has been cut to that many pages. It retires the later blocks.
  IoError note_truncation(FileCopies& file, BlockNumber pages);

 private:
  // It is made and destroyed under the mutex.
  class Turn {
   public:
    explicit Turn(Pipeline& pipeline) NO_THREAD_SAFETY_ANALYSIS;
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() NO_THREAD_SAFETY_ANALYSIS;

    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor has set it.
    [[nodiscard]] const Scratch& scratch() const { return *scratch_; }

   private:
    Pipeline& pipeline_;
    std::optional<Scratch> scratch_;
  };
  enum class MayTurn : std::uint8_t { no, yes };   // To the other half.
  enum class IsUrgent : std::uint8_t { no, yes };  // Even if no new double-write file can be made.

  // A record costs a sync however small it is. So while the disk has work, the queue may grow.
  [[nodiscard]] bool is_queue_due() const REQUIRES(mutex_) {
    return !queue_.empty() && queue_.size() >= held_.count();
  }
  void serve_queue() REQUIRES(mutex_);
  void write_queue(const Turn& turn) REQUIRES(mutex_);
  void start_writes(std::span<const PageWrite> writes, bool has_record);
  template <class Fill>
  IoError append(const Turn& turn, MayTurn may_turn, Fill fill) REQUIRES(mutex_);
  IoError append(const Turn& turn, Record& record, bool durably) REQUIRES(mutex_);
  IoError retire(const Turn& turn, MayTurn may_turn, FileCopies& file, BlockNumber first)
      REQUIRES(mutex_);
  IoError carry_suspects(const Turn& turn, FileCopies& file) REQUIRES(mutex_);
  IoError carry_all_suspects(const Turn& turn) REQUIRES(mutex_);
  Result<void> make_records(const Turn& turn) REQUIRES(mutex_);
  void make_room_for_queue(const Turn& turn) REQUIRES(mutex_);
  IoError grow() REQUIRES(mutex_);
  IoError turn_to_other_half(const Turn& turn) REQUIRES(mutex_);
  IoError leave_to_recovery(const Turn& turn, IsUrgent is_urgent) REQUIRES(mutex_);

  void list_unsynced_files() REQUIRES(mutex_);
  void sync_listed_files() REQUIRES(mutex_);
  void finish_listed_files() REQUIRES(mutex_);
  void note_synced(FileCopies& file, std::uint64_t before) REQUIRES(mutex_);
  IoError sync_file(FileCopies& file);

  [[nodiscard]] bool has_entries(const FileCopies& file) const REQUIRES(mutex_) {
    return records_ && records_->has_entries(file.end);
  }
  static bool is_left_to_recovery(const FileCopies& file) {
    return file.has_left || file.sync_failed;
  }

  Context& context_;
  const std::filesystem::path first_;
  const std::optional<unsigned> owner_;
  const bool has_helpers_;
  const std::uint64_t max_half_pages_;
  HeldWrites held_{context_};

  os::Mutex mutex_{os::LockRank::double_write};
  os::CondVar changed_;
  std::uint64_t next_ticket_ GUARDED_BY(mutex_) = 0;
  std::uint64_t ticket_in_turn_ GUARDED_BY(mutex_) = 0;
  std::vector<PageWrite> queue_ GUARDED_BY(mutex_);
  bool helper_serves_queue_ GUARDED_BY(mutex_) = false;
  // The writes of all earlier records have been submitted, or are held.
  std::uint64_t started_ GUARDED_BY(mutex_) = 0;

  // By id. Only the thread whose turn it is removes one, and so may unlock while it goes through.
  std::map<std::uint64_t, std::shared_ptr<FileCopies>> files_ GUARDED_BY(mutex_);
  std::size_t open_files_ GUARDED_BY(mutex_) = 0;
  List<FileCopies, &FileCopies::as_retiring> retiring_ GUARDED_BY(mutex_);
  bool has_unwritten_retirements_ GUARDED_BY(mutex_) = false;
  // Their entries before that record keep the other half from being reused.
  List<FileCopies, &FileCopies::as_unsynced> unsynced_ GUARDED_BY(mutex_);
  std::uint64_t unsynced_before_ GUARDED_BY(mutex_) = 0;
  std::size_t syncs_under_way_ GUARDED_BY(mutex_) = 0;

  // The thread whose turn it is has these to itself. It changes `records_` only under the mutex.
  std::unique_ptr<RecordFile> records_;
  std::uint64_t half_limit_pages_;  // Suspects come on top of `max_half_pages_`.
  bool must_carry_suspects_ = false;
  std::vector<PageWrite> group_;
  std::vector<RecordFile::Copy> copies_;
};

}  // namespace pageio::detail::double_write
