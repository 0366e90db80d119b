// The files that are open in a pool, and what closed ones have left behind.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <functional>
#include <memory>
#include <set>
#include <unordered_set>
#include <utility>
#include <vector>

#include "file/open_file.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Thread-safe.
class FileTable {
 public:
  using Files = std::vector<std::shared_ptr<OpenFile>>;

  // Opens, starts and enters `file`. It does not throw.
  Result<void> open(const std::shared_ptr<OpenFile>& file, const FileOptions& options);

  // Releases a file that is closed and has no pages. With `changes_matter`, those that it lost
  // still count for `oldest_lost_lsn`; after a failed sync they always do. It does not allocate.
  // `untold` is a failure that the caller cannot report, which is kept for `take_untold_failure`.
  void remove(OpenFile& file, bool changes_matter, std::error_code untold = {});

  // Fails with changes_lost, once, for all the failures that were kept.
  Result<void> take_untold_failure();

  // What a file lost when it was open before counts until the engine redoes and flushes it, or
  // releases the loss. A checkpoint does not end that: it may run on another thread, before the
  // redo.
  void end_recovery(const OpenFile& file);
  [[nodiscard]] std::vector<LostChanges> lost_changes() const;
  bool release_lost_changes(std::uint64_t id);  // False if there are none with that id.

  // Refuses all later files. Fails with: closed, busy if a file is open and must not be.
  Result<void> close(bool only_if_empty = false);
  [[nodiscard]] bool is_closed() const { return closed_; }

  [[nodiscard]] Files files() const;  // In the order of their opening.
  [[nodiscard]] std::shared_ptr<OpenFile> find(std::uint64_t id) const;  // Null if it is not here.
  // The next in that order, or null. It does not allocate. The id 0 comes before all files.
  [[nodiscard]] std::shared_ptr<OpenFile> file_after(std::uint64_t id) const;
  [[nodiscard]] Lsn oldest_lost_lsn() const;

 private:
  // With its generation, so that a new file which gets a deleted one's number is not taken for it.
  using Inode = std::pair<os::FileIdentity, std::uint32_t>;
  static Inode inode_of(const OpenFile& file) { return {file.identity(), file.inode_generation()}; }

  struct HashOfIdentity {
    std::size_t operator()(const os::FileIdentity& identity) const noexcept {
      return identity.first ^ identity.second;
    }
  };

  // Orders files by `key_of(file)`, and lets them be looked up by that.
  template <auto key_of>
  struct By {
    using is_transparent = void;
    static auto key(const std::shared_ptr<OpenFile>& file) { return std::invoke(key_of, *file); }
    static auto key(const auto& itself) { return itself; }
    bool operator()(const auto& a, const auto& b) const { return key(a) < key(b); }
  };

  mutable os::Mutex mutex_{os::LockRank::file_table};
  os::Atomic<bool> closed_{false};
  // Of the files that are open, or being opened.
  std::unordered_set<os::FileIdentity, HashOfIdentity> identities_ GUARDED_BY(mutex_);
  std::set<std::shared_ptr<OpenFile>, By<&OpenFile::id>> files_ GUARDED_BY(mutex_);
  // Closed files that lost changes. A destructor can move a node here without allocating.
  std::multiset<std::shared_ptr<OpenFile>, By<inode_of>> losses_ GUARDED_BY(mutex_);

  struct Untold {
    std::size_t files = 0;
    std::shared_ptr<OpenFile> first{};
    std::error_code cause{};
  };
  Untold untold_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail
