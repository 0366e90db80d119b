// What the connections of this process share for one database: its ownership, its locks and its
// pool.
//
// A pool holds whole pages of one size, but a database has no size of page while it is empty, may
// have one that is too small, and can change it. So the pool runs only while it can. Any write that
// does not fit it stops it, and the end of the next commit or checkpoint lets it start again. In
// between, each connection reads and writes through its file of the stock VFS, which it never
// locks.
#pragma once

#include <atomic>
#include <shared_mutex>

#include "sqlite/fair_mutex.hpp"
#include "sqlite/locks.hpp"
#include "sqlite/ownership.hpp"
#include "sqlite/pool.hpp"

namespace pageio_sqlite {

// Thread-safe. The members return SQLite's codes. `stock` is the calling connection's file.
class Database {
 public:
  // The pool, or null. Either stays so for as long as this lives.
  struct Access {
    std::shared_lock<FairSharedMutex> lock;
    const Pool* pool;
    std::uint64_t generation;  // It differs from that of each earlier pool.
  };

  // The first connection's settings hold until the last has gone. That it cannot have the database
  // yet is no failure, but that its pool cannot start is. `detach` must follow either way.
  int attach(sqlite3_file& stock, const Settings& settings);
  int detach();

  // Takes the database for this process, unless it has it.
  int own();

  Access access(sqlite3_file& stock);
  int write(sqlite3_file& stock, Bytes bytes, std::uint64_t offset);
  int truncate(sqlite3_file& stock, std::uint64_t bytes);
  // Hands all that has been written to the kernel.
  int write_back();

  FileLocks locks;
  WalIndex wal_index;

 private:
  friend class Registry;

  // The caller of these three has the mutex to itself.
  int own_locked();
  int start_pool(sqlite3_file& stock);
  int stop_pool();

  int change_size(sqlite3_file& stock, std::uint64_t bytes);

  // Reads and writes share it. Truncating takes it alone too, since that needs the pages unpinned.
  FairSharedMutex mutex_;
  Ownership ownership_;
  int connections_ = 0;
  Settings settings_;
  std::optional<Pool> pool_;
  std::uint64_t generation_ = 0;
  bool pool_has_failed_ = false;
  std::atomic<bool> is_owned_ = false;
  std::atomic<bool> may_start_pool_ = false;
};

}  // namespace pageio_sqlite
