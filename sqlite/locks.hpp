// SQLite's locks among the connections of this process. No other process can have the database, so
// they need no system call, and the index of the write-ahead log lives on the heap.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "sqlite/sqlite.hpp"

namespace pageio_sqlite {

// The locks of xLock. Thread-safe. The members return SQLite's codes.
class FileLocks {
 public:
  struct Holder {
    int level = SQLITE_LOCK_NONE;
  };

  int lock(Holder& holder, int level);
  void unlock(Holder& holder, int level);
  [[nodiscard]] bool is_reserved();

 private:
  std::mutex mutex_;
  int readers_ = 0;                 // All that have any lock.
  const Holder* writer_ = nullptr;  // The one that has more than a shared lock.
};

// The memory and the locks of xShmMap and xShmLock. Thread-safe. The members return SQLite's codes.
class WalIndex {
 public:
  struct User {
    bool has_mapped = false;
    std::array<int, SQLITE_SHM_NLOCK> holds{};  // SQLITE_SHM_SHARED, SQLITE_SHM_EXCLUSIVE or 0.
  };

  // Null if the region does not exist, and is not to be made.
  void* map(User& user, std::size_t region, std::size_t region_bytes, bool may_make);
  int lock(User& user, std::size_t first, std::size_t count, int flags);
  // The index goes with its last user. The next one has SQLite rebuild it from the log.
  void unmap(User& user);

 private:
  std::mutex mutex_;
  int users_ = 0;
  std::vector<std::vector<std::uint8_t>> regions_;
  std::array<int, SQLITE_SHM_NLOCK> holders_{};  // The number of sharers, or -1.
};

}  // namespace pageio_sqlite
