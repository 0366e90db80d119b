// The files that are open in a pool, and what closed ones have left behind.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "pool/open_file.hpp"

namespace pageio::detail {

// Thread-safe.
class FileTable {
 public:
  using Files = std::vector<std::shared_ptr<OpenFile>>;

  // Opens, starts and enters `file`.
  Result<void> open(const std::shared_ptr<OpenFile>& file);

  // Releases a file that is closed and has no pages. With `changes_matter`, those that it lost
  // still count for `oldest_lsn`; after a failed sync they always do.
  void remove(OpenFile& file, bool changes_matter);

  // These two refuse all later files. They fail with: closed, busy if a file is open.
  Result<void> close();
  Result<void> close_if_empty();
  [[nodiscard]] bool is_closed() const { return closed_; }

  [[nodiscard]] Files files() const;  // In the order of their opening.
  [[nodiscard]] Lsn oldest_lsn() const;
  [[nodiscard]] CacheStats cache_stats() const;

 private:
  Result<void> close_locked();

  mutable std::mutex mutex_;
  std::atomic<bool> closed_{false};
  std::map<os::FileIdentity, std::shared_ptr<OpenFile>> files_;  // Null while it is being opened.
  std::map<os::FileIdentity, Lsn> unrecovered_;
  CacheStats of_closed_files_;
};

}  // namespace pageio::detail
