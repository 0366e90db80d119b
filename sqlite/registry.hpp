// The databases that this process has open through the VFS, by inode.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "sqlite/database.hpp"

namespace pageio_sqlite {

// Thread-safe. A database that was refused keeps its entry after its last connection, for as long
// as closing its descriptor might drop a stock connection's locks. Each later closing tries one of
// those again.
class Registry {
 public:
  static Registry& instance();

  Database& find_or_add(FileIdentity identity);  // `release` must follow.
  void release(const Database& database);

  [[nodiscard]] std::unique_lock<std::mutex> hold_off_forks() { return std::unique_lock(mutex_); }

  // It changes in a forked child, which must not touch its parent's databases. It can open its own.
  static std::uint32_t process() { return fork_depth.load(std::memory_order_relaxed); }

 private:
  struct Entry {
    std::unique_ptr<Database> database;
    int users = 0;
  };

  Registry();
  void forget_all_in_child();

  static inline std::atomic<std::uint32_t> fork_depth = 0;

  // A fork waits for it, and for a mutex of pageio's. So no pool starts or stops under it.
  std::mutex mutex_;
  std::map<FileIdentity, Entry> entries_;
  std::set<FileIdentity> unused_;
  FileIdentity last_tried_;
};

}  // namespace pageio_sqlite
