// The members of Pool that take a checkpoint.
//
// It lists the dirty pages, writes them in the order of their places, a slice at a time, and then
// syncs their files. It keeps nothing between slices but that list, so a stop has nothing to undo.
#include <algorithm>
#include <cerrno>

#include "base/errors.hpp"
#include "file/sync_files.hpp"
#include "pool/pool.hpp"
#include "writeback/pacer.hpp"

namespace pageio::detail {
namespace {

constexpr const char* take_checkpoint = "checkpoint";

// A device with a volatile cache keeps even direct writes there until a sync, and serves little
// else while it empties that. So a paced checkpoint syncs after so many bytes of one file.
constexpr std::uint64_t paced_sync_bytes = std::uint64_t{16} << 20;

// Syncs take request slots, and must leave most of them to others.
std::uint32_t syncs_at_once(const Io& io) { return std::clamp(io.slot_count() / 4, 1U, 16U); }

// So that the sync at the end has little left to do. The pages are sorted.
void start_writeback(std::span<const FrameSnapshot> pages) {
  for (auto first = pages.begin(); first != pages.end();) {
    const auto end =
        std::ranges::upper_bound(first, pages.end(), first->file_id, {}, &FrameSnapshot::file_id);
    first->file->start_writeback(first->block, end[-1].block + 1);
    first = end;
  }
}

void report(const CheckpointOptions& options, const CheckpointProgress& progress) {
  if (options.on_progress) options.on_progress(progress);
}

}  // namespace

Result<void> Pool::checkpoint(const CheckpointOptions& options) {
  const Result<void> outcome = make_changes_durable(options);
  return outcome ? files_.take_untold_failure() : outcome;
}

Result<void> Pool::make_changes_durable(const CheckpointOptions& options) {
  if (auto open = check_open(take_checkpoint); !open) return open;
  const LogState::Before start = store_->log().now();
  // We keep them alive for the pages' sake. One that closes meanwhile must still tell of a failed
  // sync.
  const FileTable::Files changed = changed_files();
  FileTable::Files files = changed;
  std::vector<FrameSnapshot> pages = dirty_pages_of(files, options.up_to_lsn.value_or(no_lsn));
  if (auto unlatched = check_latches(pages, take_checkpoint); !unlatched) return unlatched;

  CheckpointProgress progress{.pages_total = pages.size()};
  report(options, progress);
  Result<void> outcome = write_in_slices(pages, options, progress);
  if (options.up_to_lsn) {
    std::erase_if(files, [&](const auto& file) {
      return file->oldest_lsn() > *options.up_to_lsn && !file->needs_recovery();
    });
  }
  if (progress.pages_done == pages.size()) {
    progress.files_total = files.size();
    report(options, progress);
    SyncedFiles synced = sync_files(files, syncs_at_once(io_), options.stop_token);
    keep_first_failure(outcome, std::move(synced.outcome));
    progress.files_synced = synced.count;
    report(options, progress);
  }
  // A file that is being destroyed may have dropped pages that this call should have written. So
  // may a pool that has ended.
  for (const auto& file : changed) {
    if (file->closed) const os::Lock until_its_loss_is_known(file->closing_mutex);
  }
  keep_first_failure(outcome, check_open(take_checkpoint));
  if (outcome && (progress.pages_done < pages.size() || progress.files_synced < files.size())) {
    return explained(errno_code(ECANCELED), take_checkpoint, "the checkpoint was stopped");
  }
  store_->log().note_checkpoint(start);
  return outcome;
}

// After a failure it goes on with the other pages. After a stop it leaves some undone.
Result<void> Pool::write_in_slices(std::span<FrameSnapshot> pages, const CheckpointOptions& options,
                                   CheckpointProgress& progress) {
  sort_by_place(pages);
  Pacer pacer(options.bytes_per_second, store_->page_bytes(), options.stop_token);
  Result<void> outcome;
  std::uint64_t unsynced_bytes = 0;
  for (std::uint64_t allowed = pacer.next_slice(); allowed > 0 && !pages.empty();
       allowed = pacer.next_slice()) {
    std::uint64_t dirty = 0;
    std::size_t count = 0;
    for (; count < pages.size() && dirty < allowed; ++count) {
      const FrameState word = pages[count].frame->word().load();
      if (pages[count].is_in(word) && state::has_any(word, state::dirty)) ++dirty;
    }
    const std::span<FrameSnapshot> slice = pages.first(count);
    pages = pages.subspan(count);
    Result<void> written = write_back_.write_all(slice, options.stop_token);
    if (!written && options.stop_token.stop_requested()) break;
    keep_first_failure(outcome, std::move(written));
    start_writeback(slice);
    pacer.note_written(dirty);
    unsynced_bytes += dirty * store_->page_bytes();
    if (pages.empty() || pages[0].file != slice[0].file) unsynced_bytes = 0;
    if (options.bytes_per_second > 0 && unsynced_bytes >= paced_sync_bytes) {
      keep_first_failure(outcome, pages[0].file->sync());
      unsynced_bytes = 0;
    }
    progress.pages_done += count;
    progress.bytes_written += dirty * store_->page_bytes();
    report(options, progress);
  }
  return outcome;
}

}  // namespace pageio::detail
