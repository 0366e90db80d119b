// One connection's main database file.
#pragma once

#include <optional>
#include <vector>

#include "sqlite/database.hpp"
#include "sqlite/prediction/predictor.hpp"
#include "sqlite/registry.hpp"

namespace pageio_sqlite {

// For one thread at a time. The members are those of sqlite3_io_methods, with its types and codes.
class Connection final : public PageSource {
 public:
  // `stock` is the same file, open in the stock VFS. It must outlive this.
  explicit Connection(sqlite3_file& stock) : stock_(stock) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  // `close` must follow, even after a failure.
  int open(const char* path, const Settings& settings, bool is_read_only);
  int close();
  [[nodiscard]] bool is_inherited() const { return process_ != Registry::process(); }

  int read(void* buffer, int amount, sqlite3_int64 offset);
  int write(const void* buffer, int amount, sqlite3_int64 offset);
  int truncate(sqlite3_int64 bytes);
  int sync(int flags);
  int file_size(sqlite3_int64* bytes);
  int lock(int level);
  int unlock(int level);
  int check_reserved_lock(int* is_reserved);
  int file_control(int operation, void* argument);
  int shm_map(int region, int region_bytes, int may_extend, void volatile** address);
  int shm_lock(int first, int count, int flags);
  int shm_unmap(int deletes);

 private:
  Bytes look(PageNumber page) override;
  std::size_t prefetch(std::span<const PageNumber> pages) override;

  int read_part_of_page(std::uint64_t block, std::size_t start, std::span<std::uint8_t> part);
  [[nodiscard]] sqlite3_int64 in_whole_chunks(sqlite3_int64 bytes) const;
  int check_may_write();
  int take_size_hint(sqlite3_int64 bytes);
  int answer_pragma(char** words);

  sqlite3_file& stock_;
  const std::uint32_t process_ = Registry::process();
  Database* database_ = nullptr;
  FileLocks::Holder locks_;
  WalIndex::User wal_index_;
  bool is_read_only_ = false;
  int chunk_bytes_ = 0;
  long long pool_reads_ = 0;
  long long stock_reads_ = 0;

  std::optional<Predictor> predictor_;
  std::uint64_t generation_ = 0;  // Of the pool whose pages the predictor has seen.
  // These two hold only during a read.
  const Pool* pool_ = nullptr;
  HeldPage held_;
};

}  // namespace pageio_sqlite
