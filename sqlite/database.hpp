// What the connections of this process share for one database: its ownership, its locks and its
// cache.
//
// A cache would serve stale pages if anybody else could write, so there is one only while the
// process owns the database. Every write goes to the file at once, through the stock VFS, and then
// to the cache. So the cache never has the only copy, and can be given up after any failure.
//
// A program that heeds no locks, such as cp, can still replace the contents. Stock SQLite notices
// that at its next transaction, by the change counter. So that is checked here at the same moment,
// together with the inode's time and size.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include "sqlite/cache.hpp"
#include "sqlite/locks.hpp"
#include "sqlite/ownership.hpp"

namespace pageio_sqlite {

// Who keeps a connection's locks.
enum class Locking : std::uint8_t { none, by_owner, by_stock_vfs };

// Thread-safe. `stock` is the calling connection's file in the stock VFS, and `path` the name by
// which it was opened.
class Database {
 public:
  explicit Database(FileIdentity its_identity) : identity(std::move(its_identity)) {}

  // The first connection's settings hold until the last has gone. If they ask for a pool that
  // cannot start, it returns why. `detach` must follow either way.
  std::string attach(sqlite3_file& stock, const Settings& settings);
  void detach();

  // For a connection that is about to take its shared lock. It tries to take the database for this
  // process if `may_own`, and gives Locking::none if somebody else has it.
  Locking begin_locking(sqlite3_file& stock, const char* path, bool may_own);
  void end_locking(Locking locking);
  void notice_changes();  // `begin_locking` does so too.

  // These bracket the writes of a connection whose locks the owner keeps.
  void begin_writes();
  void end_writes();

  // It changes when the cache does.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  [[nodiscard]] std::shared_ptr<const Cache> cache();
  // For a page that such a connection has read without the cache. It may start one.
  void note_uncached_read(const char* path, std::size_t page_bytes, bool has_waited);
  void expect_many_reads() { reads_until_cache_ = 1; }
  void drop_cache();

  [[nodiscard]] std::string statistics();  // Members of a JSON object.

  const FileIdentity identity;
  FileLocks locks;
  WalIndex wal_index;
  std::atomic<std::uint64_t> bytes_written = 0;

 private:
  friend class Registry;

  struct Stamp {
    friend bool operator==(const Stamp&, const Stamp&) = default;

    std::array<std::int64_t, 3> size_and_time{};
    std::array<char, change_counter_bytes> change_counter_and_more{};
  };

  // The caller of these has the mutex.
  Locking try_to_own(sqlite3_file& stock, const char* path);
  void compare_stamps();
  [[nodiscard]] Stamp stamp_now() const;
  void set_cache(std::shared_ptr<const Cache> cache);

  std::mutex mutex_;
  Ownership ownership_{identity};
  int connections_ = 0;
  int stock_lockers_ = 0;
  int writers_ = 0;
  bool has_warned_ = false;
  Settings settings_;
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<const Cache> cache_;
  std::atomic<std::uint64_t> generation_ = 0;
  std::atomic<std::int64_t> reads_until_cache_ = 0;
  Stamp stamp_;  // Of the file that the cache agrees with, while there are no writers.
};

}  // namespace pageio_sqlite
