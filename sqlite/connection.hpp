// One connection's main database file.
#pragma once

#include <limits>
#include <memory>

#include "sqlite/database.hpp"
#include "sqlite/reader.hpp"
#include "sqlite/registry.hpp"

namespace pageio_sqlite {

// SQLite asks for pages in place only while mmap_size is set. This value is the extension's own,
// and never makes the stock VFS map the file.
inline constexpr sqlite3_int64 automatic_mmap_bytes = std::numeric_limits<sqlite3_int64>::max();

// For one thread at a time. The members are those of sqlite3_io_methods, with its types and codes.
class Connection {
 public:
  // `stock` is the same file, open in the stock VFS. `close` closes that too, and must follow.
  explicit Connection(sqlite3_file& stock) : stock_(stock) {}

  // It returns why it failed, or nothing.
  std::string open(const char* path, const Settings& settings, bool is_read_only);
  int close();
  [[nodiscard]] bool is_inherited() const { return process_ != Registry::process(); }

  int read(void* buffer, int amount, sqlite3_int64 offset);
  int write(const void* buffer, int amount, sqlite3_int64 offset);
  int truncate(sqlite3_int64 bytes);
  int lock(int level);
  int unlock(int level);
  int check_reserved_lock(int* is_reserved);
  int file_control(int operation, void* argument);
  int shm_map(int region, int region_bytes, int may_extend, void volatile** address);
  int shm_lock(int first, int count, int flags);
  int shm_unmap(int deletes);
  int fetch(sqlite3_int64 offset, int amount, void** bytes);
  int unfetch(sqlite3_int64 offset, void* bytes);

 private:
  [[nodiscard]] const sqlite3_io_methods& of_stock() const { return *stock_.pMethods; }
  [[nodiscard]] bool is_owner() const { return locking_ == Locking::by_owner; }

  // Null unless the connection may use a cache, and there is one.
  Reader* reader();
  Reader* reader_of(int amount, sqlite3_int64 offset);  // The same, if that is one of its pages.
  template <class Change, class Follow>
  int change_file(Change change, Follow follow);
  void end_transaction();
  int set_mmap_size(sqlite3_int64* bytes);
  int answer_pragma(char** words);

  sqlite3_file& stock_;
  const char* path_ = nullptr;  // SQLite keeps it until the file is closed.
  bool is_read_only_ = false;
  bool was_asked_ = false;
  const std::uint32_t process_ = Registry::process();
  Database* database_ = nullptr;
  Locking locking_ = Locking::none;
  FileLocks::Holder locks_;
  WalIndex::User wal_index_;
  bool is_writing_ = false;
  bool has_left_wal_ = false;
  bool has_automatic_mmap_ = false;
  long long pool_reads_ = 0;
  long long stock_reads_ = 0;

  std::unique_ptr<Reader> reader_;
  std::uint64_t generation_ = 0;              // The database's, when that was made.
  std::array<PageNumber, 32> early_pages_{};  // The first that were read without it.
  std::size_t early_count_ = 0;
  LentPages lent_;
};

}  // namespace pageio_sqlite
