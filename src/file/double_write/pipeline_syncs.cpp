// The members of Pipeline that sync the files, and so find out which entries can be retired.
#include <algorithm>
#include <array>

#include "file/double_write/pipeline.hpp"

namespace pageio::detail::double_write {

// It waits for their writes, so that the suspects are known, and a sync covers the others.
void Pipeline::list_unsynced_files() {
  unsynced_before_ = records_->next_number();
  for (const auto& [id, file] : files_) {
    file->end_announcement();
    if (file->has_left || !has_entries(*file) || file->synced >= file->end) continue;
    file->end = std::min(file->end, records_->next_number());  // A failed append has raised it.
    {
      const os::Unlock unlocked(mutex_);
      held_.start_all();
      context_.io.finish_transfers_of(id);
    }
    if (!file->sync_failed) unsynced_.push_back(*file);
  }
}

void Pipeline::sync_listed_files() {
  while (unsynced_.front() != nullptr) {
    std::array<FileCopies*, Io::max_syncs_at_once> room{};
    std::size_t count = 0;
    const std::size_t most = context_.io.syncs_at_once();
    for (FileCopies* file = nullptr; count < most && (file = unsynced_.front()) != nullptr;) {
      unsynced_.erase(*file);
      file->is_being_synced = file->synced < std::min(file->end, unsynced_before_);
      if (file->is_being_synced) room[count++] = file;
    }
    const auto files = std::span(room).first(count);
    ++syncs_under_way_;
    {
      const os::Unlock unlocked(mutex_);
      sync_files(context_.io, files);
    }
    --syncs_under_way_;
    for (FileCopies* file : files) {
      note_synced(*file, unsynced_before_);
      file->is_being_synced = false;
    }
    changed_.notify_all();
  }
}

void Pipeline::finish_listed_files() {
  sync_listed_files();
  while (syncs_under_way_ > 0) changed_.wait(mutex_);
}

void Pipeline::note_synced(FileCopies& file, std::uint64_t before) {
  if (file.sync_failed) return;
  file.synced = std::max(file.synced, before);
  if (file.has_suspects || !has_entries(file) || file.retired >= std::min(file.end, before)) return;
  file.retired = before;
  if (!file.as_retiring.is_listed) retiring_.push_back(file);
  has_unwritten_retirements_ = true;
}

// The turn that is under way may be about to start writes, on the strength of its record or of an
// announcement.
std::uint64_t Pipeline::begin_sync(FileCopies& file) {
  os::Lock lock(mutex_);
  if (file.announced_end != 0 || file.end > started_) {
    const Turn turn(*this);
    file.end = std::min(file.end, started_);  // A failed append has raised it.
  }
  file.end_announcement();
  file.first_writes = 0;
  const std::uint64_t begun = started_;
  const bool has_writes = file.synced < file.end;
  lock.unlock();
  if (!has_writes) return begun;
  held_.start_all();
  context_.io.finish_transfers_of(file.home.id);
  return begun;
}

void Pipeline::end_sync(FileCopies& file, std::uint64_t begun) {
  context_.io.finish_syncs_of(file.home.id);
  const os::Lock lock(mutex_);
  note_synced(file, begun);
}

IoError Pipeline::sync_file(FileCopies& file) {
  if (file.sync_failed) return Errc::sync_failed;
  const std::uint64_t begun = begin_sync(file);
  const IoError io_error = sync_files(context_.io, std::array{&file});
  end_sync(file, begun);
  return io_error;
}

IoError Pipeline::sync_written(FileCopies& file) {
  os::Lock lock(mutex_);
  const bool is_synced = file.synced >= file.end;
  lock.unlock();
  return is_synced ? IoError() : sync_file(file);
}

// The cut must be durable first. Else a power cut could bring the pages back, mixed with new ones.
// That does no harm if they were never written.
IoError Pipeline::note_truncation(FileCopies& file, BlockNumber pages) {
  const os::Lock lock(mutex_);
  if (pages >= file.written_end) return {};
  {
    const os::Unlock unlocked(mutex_);
    if (const IoError io_error = sync_file(file)) return io_error;
    file.forget_suspects_from(pages);
  }
  const Turn turn(*this);
  const IoError io_error = has_entries(file) ? retire(turn, MayTurn::yes, file, pages) : IoError();
  if (!io_error) file.written_end = pages;
  file.end_announcement();
  return io_error;
}

}  // namespace pageio::detail::double_write
