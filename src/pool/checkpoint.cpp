// A checkpoint lists the dirty pages, writes them in the order of their places, a slice at a time,
// and then syncs their files. It keeps nothing between slices but that list, so a stop has nothing
// to undo.
#include <algorithm>
#include <cerrno>

#include "base/errors.hpp"
#include "pool/pool.hpp"
#include "writeback/pacer.hpp"

namespace pageio::detail {
namespace {

// A device with a volatile cache keeps even direct writes there until a sync, and serves little
// else while it empties that. So a paced checkpoint syncs after so many bytes of one file.
constexpr std::uint64_t paced_sync_bytes = std::uint64_t{16} << 20;

// So that the sync at the end has little left to do. The pages are sorted.
//
// The kernel would fill the device's queue with them. To wait for its writes would swallow their
// errors, so the depth is kept by time: that many are started within a request's latency, in steps.
void start_writeback(std::span<const FrameSnapshot> pages, const std::stop_token& stop) {
  constexpr std::chrono::microseconds least_step(100);
  while (!pages.empty() && !stop.stop_requested()) {
    const IoTarget& target = pages[0].file->target();
    const std::uint32_t depth = target.file.direct ? Device::no_limit : target.device->depth();
    const os::Clock::duration latency = target.device->time_unit();
    const std::int64_t units = std::clamp<std::int64_t>(depth * least_step / latency, 1, depth);
    const std::size_t count = Device::count_within(pages, units, target.page_bytes);
    const os::Clock::time_point start = os::Clock::now();
    const bool has_started =
        pages[0].file->start_writeback(pages[0].block, pages[count - 1].block + 1);
    pages = pages.subspan(count);
    if (!has_started || depth == Device::no_limit) continue;
    if (depth > 1) target.device->note_bulk(depth);
    os::sleep_until(start + (latency * units / depth));
  }
}

void report(const CheckpointOptions& options, const CheckpointProgress& progress) {
  if (options.on_progress) options.on_progress(progress);
}

// After a failure it goes on with the other pages. After a stop it leaves some undone.
Result<void> write_in_slices(Pool& pool, std::span<FrameSnapshot> pages,
                             const CheckpointOptions& options, CheckpointProgress& progress) {
  sort_by_place(pages);
  Pacer pacer(options.bytes_per_second, pool.store().page_bytes(), options.stop_token);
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
    Result<void> written = pool.write_back().write_all(slice, options.stop_token);
    if (!written && options.stop_token.stop_requested()) break;
    keep_first_failure(outcome, std::move(written));
    start_writeback(slice, options.stop_token);
    pacer.note_written(dirty);
    unsynced_bytes += dirty * pool.store().page_bytes();
    if (pages.empty() || pages[0].file != slice[0].file) unsynced_bytes = 0;
    if (options.bytes_per_second > 0 && unsynced_bytes >= paced_sync_bytes) {
      keep_first_failure(outcome, pages[0].file->sync());
      unsynced_bytes = 0;
    }
    progress.pages_done += count;
    progress.bytes_written += dirty * pool.store().page_bytes();
    report(options, progress);
  }
  return outcome;
}

}  // namespace

Result<void> sync_files(Pool& pool, const FileTable::Files& files, const std::stop_token& stop,
                        std::uint64_t& synced) {
  const std::uint32_t at_once = pool.io().syncs_at_once();
  const Batch::Then then = files.size() == 1 ? Batch::Then::wait : Batch::Then::carry_on;
  std::vector<Result<void>> started;
  started.reserve(files.size());
  for (Result<void> outcome;; ++synced) {
    while (started.size() < std::min(files.size(), synced + at_once) && !stop.stop_requested())
      started.push_back(or_out_of_memory([&] { return files[started.size()]->start_sync(then); }));
    if (synced == started.size()) return outcome;
    Result<void> next = std::move(started[synced]);
    if (next) next = or_out_of_memory([&] { return files[synced]->finish_sync(); });
    keep_first_failure(outcome, std::move(next));
  }
}

Result<void> take_checkpoint(Pool& pool, const CheckpointOptions& options) {
  constexpr const char* operation = "checkpoint";
  if (auto open = pool.check_open(operation); !open) return open;
  const LogState::Before start = pool.store().log().now();
  // We keep them alive for the pages' sake. One that closes meanwhile must still tell of a failed
  // sync.
  const FileTable::Files changed = pool.changed_files();
  FileTable::Files files = changed;
  auto pages = pool.pages_to_write(files, operation, options.up_to_lsn.value_or(no_lsn));
  if (!pages) return pages.error();

  CheckpointProgress progress{.pages_total = pages->size()};
  report(options, progress);
  Result<void> outcome = write_in_slices(pool, *pages, options, progress);
  if (options.up_to_lsn) {
    std::erase_if(files, [&](const auto& file) {
      return file->oldest_lsn() > *options.up_to_lsn && !file->needs_recovery();
    });
  }
  if (progress.pages_done == pages->size()) {
    progress.files_total = files.size();
    report(options, progress);
    keep_first_failure(outcome, sync_files(pool, files, options.stop_token, progress.files_synced));
    for (const auto& file : files) file->write_retirements();
    report(options, progress);
  }
  // A file that is being destroyed may have dropped pages that this call should have written. So
  // may a pool that has ended.
  for (const auto& file : changed) {
    if (file->is_closed()) const os::Lock until_its_loss_is_known(file->closing_mutex);
  }
  keep_first_failure(outcome, pool.check_open(operation));
  if (outcome && (progress.pages_done < pages->size() || progress.files_synced < files.size())) {
    return explained(errno_code(ECANCELED), operation, "the checkpoint was stopped");
  }
  pool.store().log().note_checkpoint(start);
  return outcome;
}

}  // namespace pageio::detail
