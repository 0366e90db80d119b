// A double-write file that no pool is writing: a crash, or a file that failed, has left it behind.
//
// Nothing is ever appended to it, so recovery needs no room. Whoever has dealt with a file marks
// its trace, and whoever finds that no file is left to come removes it. A crashed file may have
// been renamed and another may have its name, so a trace has one mark for the name and one for the
// inode.
#pragma once

#include <functional>
#include <map>

#include "file/double_write/repair.hpp"

namespace pageio::detail::double_write {

// A file whose traces are wanted.
struct Seeker {
  std::filesystem::path path;  // Absolute, and without links.
  os::FileStatus status;
  Inode inode;
  bool may_write;
  bool has_lock;  // So a writer who still has entries for it is dying.
  bool insists;   // A double-write file that cannot be used is an error.
};

// Thread-safe. It remembers what it has read, since a crash may have left thousands of files.
class Leftovers {
 public:
  // It gives true if the trace has been dealt with for good.
  using Visit = std::function<Result<bool>(const Evidence&)>;

  explicit Leftovers(Context& context) : context_(context) {}

  // Calls `visit` for the file's traces in each of `firsts`, and in the folder beside it.
  Result<void> for_each_trace(std::span<const std::filesystem::path> firsts, const Seeker& seeker,
                              const Visit& visit);

 private:
  Result<void> look_into(SharedFile& file, const std::filesystem::path& folder,
                         const Seeker& seeker, const Visit& visit);
  Result<const Chain*> load(SharedFile& file, const os::FileStatus& status) REQUIRES(mutex_);

  Context& context_;
  os::Mutex mutex_{os::LockRank::leftovers};
  std::map<os::FileIdentity, Chain> chains_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail::double_write
