// The members of Pool that act on one file and its pages together.
#include "base/errors.hpp"
#include "os/lock.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

using namespace state;
using Drop = FrameStore::Drop;

// Other threads can keep bringing a file's pages back. Closing gives up after this many tries.
constexpr int max_close_rounds = 4;

}  // namespace

Result<std::shared_ptr<OpenFile>> Pool::open_file(const std::filesystem::path& path,
                                                  const FileOptions& options) {
  if (auto open = check_open("open a file"); !open) return open.error();
  const FileContext context{.io = io_,
                            .directories = directories_,
                            .frame_links = store_->file_links(),
                            .page_bytes = store_->page_bytes(),
                            .has_custom_method = effective_.method == Method::custom};
  auto file = std::make_shared<OpenFile>(context, path, options);
  if (auto opened = files_.open(file); !opened) return opened.error();
  if (file->writable) store_->memory().prepare_write_buffers();
  return file;
}

Result<void> Pool::flush(OpenFile& file) {
  constexpr const char* operation = "flush";
  if (auto open = file.check_open(operation); !open) return open;
  if (auto unlatched = check_not_latched(&file, operation); !unlatched) return unlatched;
  Result<void> outcome = write_back_.write_all(store_->pages_with(dirty | writing, &file));
  keep_first_failure(outcome, file.sync());
  keep_first_failure(outcome, file.check_open(operation));  // Its pages may have been dropped.
  if (outcome) files_.end_recovery(file);
  return outcome;
}

Result<void> Pool::drop_clean_pages(OpenFile& file) {
  if (auto unpinned = check_not_pinned(file, "drop the pages"); !unpinned) return unpinned;
  drop_or_wait(file, Drop::clean);
  store_->drop(file, Drop::clean);
  return {};
}

Result<void> Pool::truncate(OpenFile& file, std::uint64_t pages) {
  constexpr const char* operation = "truncate";
  if (auto open = file.check_open(operation); !open) return open;
  const os::Lock lock(file.resize_mutex);
  if (auto possible = file.check_can_truncate(pages); !possible) return possible;
  const BlockNumber old_count = file.block_count;
  async_.wait_for_abandoned_calls();
  if (const std::optional<BlockNumber> pinned = store_->shorten(file, pages)) {
    return file.error(Errc::busy, operation, pinned);
  }
  while (!drop_or_wait(file, Drop::past_the_end)) {
  }
  return file.finish_truncation(old_count);
}

Result<void> Pool::close_file(OpenFile& file) {
  constexpr const char* operation = "close";
  if (auto open = file.check_open(operation); !open) return open;
  for (int round = 0; round < max_close_rounds; ++round) {
    if (auto unlatched = check_not_latched(&file, operation); !unlatched) return unlatched;
    if (auto unpinned = check_not_pinned(file, operation); !unpinned) return unpinned;
    Result<void> written = write_back_.write_all(store_->pages_with(dirty | writing, &file));
    if (!written) return written;
    // Before the pages go, because any failure but the sync's own can be retried.
    if (auto synced = file.sync(); !synced) {
      if (file.sync_failed) abandon_file(file);
      return synced;
    }

    const os::Lock closing(file.closing_mutex);
    // Its pages may have been dropped meanwhile.
    if (file.closed) return file.error(Errc::closed, operation);
    if (drop_or_wait(file, Drop::clean_and_close)) {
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
  Result<void> unpinned = check_not_pinned(file, "discard");
  if (unpinned) drop_file(file, /*changes_matter=*/false);
  return unpinned;
}

void Pool::drop_file(OpenFile& file, bool changes_matter) {
  const os::Lock closing(file.closing_mutex);
  if (!file.closed) file.dropped_unwritten = true;
  while (!drop_or_wait(file, Drop::all_and_close)) {
  }
  files_.remove(file, changes_matter);
}

Result<void> Pool::check_not_pinned(const OpenFile& file, const char* operation) {
  if (auto open = file.check_open(operation); !open) return open;
  async_.wait_for_abandoned_calls();
  const std::vector<FrameSnapshot> pinned = store_->pages_with(pins, &file);
  if (pinned.empty()) return {};
  return file.error(Errc::busy, operation, pinned.front().block);
}

// True if all the pages in question went. Else it waits for the file's I/O, so that more can go at
// the next try. Destructors come here, so it must not allocate.
bool Pool::drop_or_wait(OpenFile& file, Drop what) {
  Frame* left = store_->drop(file, what);
  if (left == nullptr) return true;
  write_back_.wait_for_io(*left);  // Its request may not have been submitted yet.
  io_.finish_transfers_of(file.id);
  return false;
}

}  // namespace pageio::detail
