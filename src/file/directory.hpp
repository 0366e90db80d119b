// The directories of files whose names may not be durable yet.
//
// A directory is opened together with the file, so that a sync needs no new descriptor, and depends
// on no name or permission that may have changed since. Its files share the descriptor, and those
// that were opened before a sync began share that sync and its outcome.
#pragma once

#include <pageio/result.hpp>

#include <filesystem>
#include <map>
#include <memory>

#include "io/io.hpp"
#include "os/file.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Thread-safe.
class Directory {
 public:
  // The names that one sync covers.
  struct Names {
    bool is_synced = false;
    IoError io_error{};
  };

  Directory(std::filesystem::path path, os::Descriptor descriptor)
      : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

  // For a file that exists by now.
  std::shared_ptr<Names> add_name();

  // Gives the error of the sync that covers `names`, which it runs on `target` unless another file
  // has. An error means that the method refused the directory, and that another try may succeed.
  Result<IoError> sync(Names& names, Io& io, IoTarget target);

 private:
  std::shared_ptr<Names> take_waiting_names();

  const std::filesystem::path path_;
  const os::Descriptor descriptor_;
  // It guards the members of all Names, which the analysis cannot express.
  os::Mutex sync_mutex_{os::LockRank::directory_sync};
  os::Mutex waiting_mutex_{os::LockRank::directory_names};
  std::shared_ptr<Names> waiting_ GUARDED_BY(waiting_mutex_);  // Added since the last sync began.
};

// Thread-safe.
class DirectoryTable {
 public:
  // The directory that holds `file`. It stays open for as long as somebody has it.
  Result<std::shared_ptr<Directory>> directory_of(const std::filesystem::path& file);

 private:
  os::Mutex mutex_{os::LockRank::directory_table};
  std::map<os::FileIdentity, std::weak_ptr<Directory>> directories_ GUARDED_BY(mutex_);
  // The size at which the closed ones are next removed.
  std::size_t next_sweep_at_ GUARDED_BY(mutex_) = 0;
};

}  // namespace pageio::detail
