#include "pool/file_table.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace pageio::detail {

Result<void> FileTable::open(const std::shared_ptr<OpenFile>& file) {
  const Result<os::FileIdentity> identity = file->open();
  if (!identity) return identity.error();

  std::unique_lock lock(mutex_);
  const auto [entry, is_new] = files_.try_emplace(*identity);
  if (!is_new) return file->error(Errc::already_open, "open");
  lock.unlock();
  Result<void> started = or_out_of_memory([&] { return file->start(); });  // It may wait.
  lock.lock();
  if (started && closed_) started = Error(Errc::closed);
  if (!started) {
    file->release();
    files_.erase(entry);
    return started;
  }
  entry->second = file;
  if (file->writable) {
    if (const auto lost = unrecovered_.extract(*identity)) file->await_recovery(lost.mapped());
  }
  return {};
}

void FileTable::remove(OpenFile& file, bool changes_matter) {
  // While this is open, no new file can get the inode's number and be taken for this one.
  const os::Descriptor descriptor = file.release();
  const std::scoped_lock lock(mutex_);
  const auto entry = files_.find(file.identity());
  if (entry == files_.end() || entry->second.get() != &file) return;
  if ((changes_matter || file.needs_recovery()) && file.oldest_lsn() != no_lsn) {
    unrecovered_[file.identity()] = file.oldest_lsn();
  }
  file.counters.add_to(of_closed_files_);
  files_.erase(entry);
}

Result<void> FileTable::close() {
  const std::scoped_lock lock(mutex_);
  return close_locked();
}

Result<void> FileTable::close_if_empty() {
  const std::scoped_lock lock(mutex_);
  const auto is_open = [](const auto& entry) { return entry.second && !entry.second->closed; };
  if (std::ranges::none_of(files_, is_open)) return close_locked();
  return explained(Errc::busy, "close", "cannot close: another thread is opening files");
}

Result<void> FileTable::close_locked() {
  if (closed_.exchange(true)) return Error(Errc::closed);
  return {};
}

FileTable::Files FileTable::files() const {
  Files files;
  const std::scoped_lock lock(mutex_);
  for (const auto& [identity, file] : files_) {
    if (file) files.push_back(file);
  }
  std::ranges::sort(files, {}, &OpenFile::id);
  return files;
}

Lsn FileTable::oldest_lsn() const {
  Lsn oldest = no_lsn;
  const std::scoped_lock lock(mutex_);
  for (const auto& [identity, file] : files_) {
    if (file) oldest = std::min(oldest, file->oldest_lsn());
  }
  for (const auto& [identity, lsn] : unrecovered_) oldest = std::min(oldest, lsn);
  return oldest;
}

CacheStats FileTable::cache_stats() const {
  const std::scoped_lock lock(mutex_);
  CacheStats stats = of_closed_files_;
  for (const auto& [identity, file] : files_) {
    if (file) file->counters.add_to(stats);
  }
  return stats;
}

}  // namespace pageio::detail
