// Torn-page protection.
//
// Invariant 13: from the start of a page's write until its file has been synced, the double-write
// file durably holds either the page's copy or the fact that the page was all zeros before. Once
// that sync has been reported, it holds neither, so no stale page can ever be put back.
//
//   copy or announce --> sync the double-write file --> write home --> sync home --> retire
//
// One mutex covers an append and the submission of its writes home. So whoever has it can wait for
// the write of every entry, sync the file, and know that those entries are no longer needed. That
// is how the file is reused when it is full. Entries that are still needed then go into its new
// chain: those of files that are not open, and those of pages that a failed write may have torn.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "file/double_write/file_copies.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

using double_write::FileCopies;

// Thread-safe. The members block on I/O, except as noted.
class DoubleWrite {
 public:
  struct Opening {
    const std::string& path;
    const IoTarget& target;
    BlockNumber block_count;
    os::Atomic<bool>* sync_failed;  // Null for a file that is only to be read.
  };

  struct Page {
    FileCopies* file;
    BlockNumber block;
    std::uint64_t memory_offset;
  };

  static Result<std::unique_ptr<DoubleWrite>> open(const PoolOptions& options, Io& io,
                                                   DirectoryTable& directories,
                                                   double_write::Scratch scratch);

  DoubleWrite(const PoolOptions& options, Io& io, double_write::Scratch scratch);

  // What was wrong with the file when it was opened; usually nothing.
  [[nodiscard]] std::string trouble();
  // Takes the bytes of retired copies out of the file, which syncs the files that have copies.
  // With the flag, it does so only if some are of a file that has been closed.
  Result<void> erase_retired(bool only_for_closed_files);
  // After the last `detach`.
  void close() noexcept;

  // Repairs a file, or checks one that is only to be read, which then gets null.
  Result<FileCopies*> attach(const Opening& opening);
  // Whatever entries it has are kept. It does not allocate.
  void detach(FileCopies& file) noexcept;
  // As BufferPool::forget_copies.
  Result<void> forget(const std::filesystem::path& path);

  // Makes the pages safe to write, and then calls `start_writes`, which must submit those writes.
  IoError protect(std::span<const Page> pages, const std::function<void()>& start_writes);
  // It does not block.
  void note_write(FileCopies& file, BlockNumber block, bool succeeded) noexcept;

  // These bracket a sync of the file. The first waits for its writes that have entries, and returns
  // where those end, for `FileCopies::synced_before`. The second retires them.
  double_write::RecordFile::Position before_sync(FileCopies& file);
  IoError after_sync(FileCopies& file);

  // For a file that has been cut to that many pages. It syncs the file, and retires the entries of
  // the later blocks.
  IoError retire_from(FileCopies& file, BlockNumber first);
  // The same for all its entries, but for those of pages that a failed write may have torn.
  IoError discard(FileCopies& file);

 private:
  using Entry = double_write::Entry;
  using HomeEntry = double_write::HomeEntry;

  Result<void> load(const std::filesystem::path& path, DirectoryTable& directories);
  [[nodiscard]] Result<std::string> name_of(const std::filesystem::path& path) const;
  Result<void> recover(FileCopies& file, const Opening& opening) REQUIRES(mutex_);
  IoError add_entries(std::span<const Page> pages) REQUIRES(mutex_);
  IoError retire(FileCopies& file, std::span<const Entry> retirements) REQUIRES(mutex_);
  IoError start_chain() REQUIRES(mutex_);
  IoError start_chain_with(FileCopies& file, std::vector<Entry> entries) REQUIRES(mutex_);
  IoError sync_home(const IoTarget& target, os::Atomic<bool>& sync_failed);
  std::vector<Entry> retirements_of(const FileCopies& file, std::uint64_t before);

  Io& io_;
  const double_write::Scratch scratch_;
  const std::uint32_t page_bytes_;
  const std::uint64_t capacity_bytes_;
  std::filesystem::path folder_;

  os::Mutex mutex_{os::LockRank::double_write};
  double_write::RecordFile records_ GUARDED_BY(mutex_);
  // Those that are open or have entries.
  std::map<std::string, FileCopies> files_ GUARDED_BY(mutex_);
  bool closed_file_left_copies_ GUARDED_BY(mutex_) = false;
  os::Mutex torn_mutex_{os::LockRank::torn_blocks};
};

}  // namespace pageio::detail
