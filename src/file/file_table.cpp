#include "file/file_table.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace pageio::detail {

Result<void> FileTable::open(const std::shared_ptr<OpenFile>& file, const FileOptions& options) {
  std::optional<os::FileIdentity> claimed;
  const auto claim = [&](os::FileIdentity identity) {
    const os::Lock lock(mutex_);
    if (claimed == identity) return true;
    if (!identities_.insert(identity).second) return false;
    if (claimed) identities_.erase(*claimed);  // Another file has taken the name meanwhile.
    claimed = identity;
    return true;
  };
  Result<void> opened = or_out_of_memory([&]() -> Result<void> {
    // First by its name, so that a file which is open already gets no second descriptor.
    const std::optional<os::FileIdentity> expected = file->identity_at_path();
    if (expected && !claim(*expected)) return file->error(Errc::already_open, "open");
    const Result<os::FileIdentity> identity = file->open(options);
    if (!identity) return identity.error();
    if (!claim(*identity)) return file->error(Errc::already_open, "open");
    if (auto started = file->start(options); !started) return started;  // It may wait.
    const os::Lock lock(mutex_);
    if (closed_) return Error(Errc::closed);
    files_.insert(file);
    return {};
  });
  if (opened) return opened;
  file->undo_creation(opened.error());  // While it has the lock.
  if (!claimed) return opened;
  const os::Descriptor descriptor =
      claimed == file->identity() ? file->release() : os::Descriptor();
  file->leave_changed_files();
  const os::Lock lock(mutex_);
  identities_.erase(*claimed);
  return opened;
}

void FileTable::remove(OpenFile& file, bool changes_matter, std::error_code untold) {
  // While this is open, no new file can get the inode's number and be taken for this one.
  const os::Descriptor descriptor = file.release();
  const os::Lock lock(mutex_);
  const auto entry = files_.find(file.id);
  if (entry == files_.end()) return;
  identities_.erase(file.identity());
  if (untold && untold_.files++ == 0) untold_ = {.files = 1, .first = *entry, .cause = untold};
  auto node = files_.extract(entry);
  if ((changes_matter || file.needs_recovery()) && file.oldest_lsn() != no_lsn) {
    losses_.insert(std::move(node));
  }
  file.leave_changed_files();
}

Result<void> FileTable::take_untold_failure() {
  const os::Lock lock(mutex_);
  if (untold_.files == 0) return {};
  const Error failure(
      Errc::changes_lost,
      {.operation = "close",
       .path = untold_.first->path(),
       .detail =
           text("its File was destroyed without `close`, and changes were lost: ",
                untold_.cause == Errc::latched ? "a WriteGuard still had one of its pages"
                                               : untold_.cause.message(),
                untold_.files > 1 ? text(" (files that lost changes: ", untold_.files, ")") : "")});
  untold_ = {};  // Only now, since making the error may run out of memory.
  return failure;
}

void FileTable::end_recovery(const OpenFile& file) {
  const os::Lock lock(mutex_);
  // If it has been removed meanwhile, the losses may include new ones of its own.
  if (!file.writable || !files_.contains(file.id)) return;
  // Written pages may have survived a failure, but dropped ones cannot come back without a change.
  for (auto [loss, end] = losses_.equal_range(inode_of(file)); loss != end;) {
    loss = file.has_been_changed || (*loss)->lost.get() == no_lsn ? losses_.erase(loss)
                                                                  : std::next(loss);
  }
}

std::vector<LostChanges> FileTable::lost_changes() const {
  std::vector<LostChanges> all;
  const os::Lock lock(mutex_);
  all.reserve(losses_.size());
  for (const auto& file : losses_) all.push_back({file->id, file->path(), file->oldest_lsn()});
  for (const auto& file : files_) {
    if (const Lsn lost = file->lost.get(); lost != no_lsn && !file->is_closed())
      all.push_back({file->id, file->path(), lost});
  }
  std::ranges::sort(all, {}, &LostChanges::id);
  return all;
}

bool FileTable::release_lost_changes(std::uint64_t id) {
  const os::Lock lock(mutex_);
  if (const auto open = files_.find(id); open != files_.end() && (*open)->lost.get() != no_lsn) {
    (*open)->lost.clear();
    return true;
  }
  return std::erase_if(losses_, [&](const auto& file) { return file->id == id; }) > 0;
}

Result<void> FileTable::close(bool only_if_empty) {
  const os::Lock lock(mutex_);
  if (only_if_empty && !std::ranges::all_of(files_, &OpenFile::is_closed))
    return explained(Errc::busy, "close", "cannot close: another thread is opening files");
  if (closed_.exchange(true)) return Error(Errc::closed);
  return {};
}

FileTable::Files FileTable::files() const {
  const os::Lock lock(mutex_);
  return {files_.begin(), files_.end()};
}

std::shared_ptr<OpenFile> FileTable::find(std::uint64_t id) const {
  const os::Lock lock(mutex_);
  const auto found = files_.find(id);
  return found == files_.end() ? nullptr : *found;
}

std::shared_ptr<OpenFile> FileTable::file_after(std::uint64_t id) const {
  const os::Lock lock(mutex_);
  const auto next = files_.upper_bound(id);
  return next == files_.end() ? nullptr : *next;
}

Lsn FileTable::oldest_lost_lsn() const {
  Lsn oldest = no_lsn;
  const os::Lock lock(mutex_);
  for (const auto& file : losses_) oldest = std::min(oldest, file->oldest_lsn());
  return oldest;
}

}  // namespace pageio::detail
