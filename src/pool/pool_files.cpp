// The members of Pool that act on one file and its pages together.
#include "base/errors.hpp"
#include "os/lock.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

// Other threads can keep bringing a file's pages back. Closing gives up after this many tries.
constexpr int max_close_rounds = 4;

}  // namespace

Result<std::shared_ptr<OpenFile>> Pool::open_file(const std::filesystem::path& path,
                                                  const FileOptions& options, int borrowed) {
  if (auto open = check_open("open a file"); !open) return open.error();
  auto file = std::make_shared<OpenFile>(file_context_, path, options, borrowed);
  if (auto opened = files_.open(file, options); !opened) return opened.error();
  return file;
}

Result<void> Pool::flush(OpenFile& file, Sync sync, const std::stop_token& stop) {
  const char* operation = sync == Sync::yes ? "flush" : "write back";
  if (auto open = file.check_open(operation); !open) return open;
  std::vector<FrameSnapshot> pages;
  pages_of(file).add_dirty_to(pages);
  if (auto unlatched = check_latches(pages, operation); !unlatched) return unlatched;
  Result<void> outcome = write_back_.write_all(pages, stop);
  if (sync == Sync::yes) {
    keep_first_failure(outcome, file.sync());
    file.write_retirements();
  }
  keep_first_failure(outcome, file.check_open(operation));  // Its pages may have been dropped.
  if (outcome && sync == Sync::yes) files_.end_recovery(file);
  return outcome;
}

Result<void> Pool::drop_clean_pages(OpenFile& file) {
  if (auto unpinned = check_not_pinned(file, "drop the pages"); !unpinned) return unpinned;
  io_.cancel_reads_of(file.id);
  if (wait_if_left(file, pages_of(file).drop_clean())) pages_of(file).drop_clean();
  return {};
}

Result<void> Pool::truncate(OpenFile& file, std::uint64_t pages, std::optional<Lsn> record_end) {
  constexpr const char* operation = "truncate";
  if (auto open = file.check_open(operation); !open) return open;
  const os::Lock lock(file.resize_mutex);
  if (auto possible = file.check_can_truncate(pages); !possible) return possible;
  const BlockNumber old_count = file.block_count;
  if (auto flushed = flush_log_before_truncation(file, record_end); !flushed) return flushed;
  if (auto unpinned = check_not_pinned(file, operation, pages); !unpinned) return unpinned;
  file.block_count = pages;
  while (wait_if_left(file, pages_of(file).drop(pages, old_count))) {
  }
  return file.finish_truncation(old_count);
}

// The cut can reach the disk at once. If rows were moved out of its way, to any file, a crash
// before their records were durable would lose them. Clean pages' records are durable already.
Result<void> Pool::flush_log_before_truncation(OpenFile& file, std::optional<Lsn> record_end) {
  LogState& log = store_->log();
  if (record_end) {
    log.note_use();
    file.unsynced.lower_to(log.note_record(*record_end, log.now()));
    file.note_change();
  }
  if (log.durable() == no_lsn) return {};
  Lsn newest = record_end.value_or(0);
  for (const auto& each : changed_files()) newest = std::max(newest, pages_of(*each).lsns().newest);
  if (write_back_.log().make_durable(newest)) return {};
  return write_back_.log().last_failure();
}

Result<void> Pool::close_file(OpenFile& file) {
  ++file.tries_to_close;
  constexpr const char* operation = "close";
  if (auto open = file.check_open(operation); !open) return open;
  for (int round = 0; round < max_close_rounds; ++round) {
    std::vector<FrameSnapshot> pages;
    pages_of(file).add_dirty_to(pages);
    if (auto unlatched = check_latches(pages, operation); !unlatched) return unlatched;
    if (auto unpinned = check_not_pinned(file, operation); !unpinned) return unpinned;
    Result<void> written = write_back_.write_all(pages);
    if (!written) return written;
    // Before the pages go, because any failure but the sync's own can be retried.
    if (auto synced = file.sync(); !synced) {
      if (file.sync_failed) abandon_file(file);
      return synced;
    }

    const os::Lock closing(file.closing_mutex);
    // Its pages may have been dropped meanwhile.
    if (file.is_closed()) return file.error(Errc::closed, operation);
    io_.cancel_reads_of(file.id);
    file.set_state(OpenFile::State::closing);  // Else pages could come back behind the walk.
    Frame* left = pages_of(file).drop_clean();
    file.set_state(left == nullptr ? OpenFile::State::closed : OpenFile::State::open);
    if (!wait_if_left(file, left)) {
      Result<void> synced = or_out_of_memory([&] { return file.sync(); });
      if (synced) files_.end_recovery(file);
      if (!synced) file.sync_failed = true;  // It is too late for another try.
      files_.remove(file, /*changes_matter=*/true);
      return synced;
    }
  }
  return file.error(Errc::busy, operation, {}, "cannot close: other threads are using the file");
}

Result<void> Pool::discard_file(OpenFile& file) {
  ++file.tries_to_close;
  if (auto unpinned = check_not_pinned(file, "discard"); !unpinned) return unpinned;
  const os::Lock closing(file.closing_mutex);
  drop_pages(file);
  Result<void> retired = or_out_of_memory([&] { return file.sync_copied_pages(); });
  files_.remove(file, /*changes_matter=*/false);
  return retired;
}

void Pool::close_file_unattended(OpenFile& file) {
  const os::Lock closing(file.closing_mutex);
  if (file.is_closed()) return;  // Whoever closed it had the mutex until it was removed.
  write_unattended(file);
  drop_pages(file);
  const Result<void> synced = or_out_of_memory([&] { return file.sync(); });
  std::error_code failure = synced ? std::error_code() : synced.error().code();
  if (!failure && file.cause_of_loss()) failure = file.cause_of_loss().code();
  files_.remove(file, /*changes_matter=*/true, failure);
}

// Sorting all the pages merges more writes, but a destructor must get by without memory.
void Pool::write_unattended(const OpenFile& file) try {
  std::vector<FrameSnapshot> pages;
  pages_of(file).add_dirty_to(pages);
  write_back_.write_unattended(pages);
} catch (const std::bad_alloc&) {
  pages_of(file).for_dirty(
      no_lsn, [this](std::span<FrameSnapshot> few) { write_back_.write_unattended(few); });
}

void Pool::abandon_file(OpenFile& file) {
  const os::Lock closing(file.closing_mutex);
  drop_pages(file);
  files_.remove(file, /*changes_matter=*/true);
}

void Pool::drop_pages(OpenFile& file) {
  file.set_state(OpenFile::State::closed);
  io_.cancel_reads_of(file.id);
  while (wait_if_left(file, pages_of(file).drop(0, no_end))) {
  }
}

Result<void> Pool::forget_copies(const std::filesystem::path& path) {
  constexpr const char* operation = "forget the copies";
  if (auto open = check_open(operation); !open) return open;
  const Result<os::FileIdentity> identity = os::identity_at(path);
  for (const auto& file : files_.files()) {
    if (identity && file->writable && file->identity() == *identity)
      return file->error(Errc::already_open, operation);
  }
  return double_write_.forget(path);
}

Result<void> Pool::check_not_pinned(const OpenFile& file, const char* operation,
                                    BlockNumber first) const {
  if (auto open = file.check_open(operation); !open) return open;
  const std::optional<BlockNumber> pinned = pages_of(file).find_pinned(first);
  return pinned ? file.error(Errc::busy, operation, pinned) : Result<void>();
}

// If a drop has left a frame, this waits for the file's I/O, so that more can go at the next try.
// Destructors come here, so it must not allocate.
bool Pool::wait_if_left(OpenFile& file, Frame* left) {
  if (left == nullptr) return false;
  write_back_.wait_for_io(*left);  // Its request may not have been submitted yet.
  io_.finish_transfers_of(file.id);
  return true;
}

}  // namespace pageio::detail
