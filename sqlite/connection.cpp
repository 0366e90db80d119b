#include "sqlite/connection.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "sqlite/device_wait.hpp"

namespace pageio_sqlite {

std::string Connection::open(const char* path, const Settings& settings, bool is_read_only) {
  path_ = path;
  is_read_only_ = is_read_only;
  struct stat status{};
  if (::stat(path, &status) != 0) return ::strerrordesc_np(errno);
  int has_moved = 0;  // If so, the stock file may be another one than was just seen.
  of_stock().xFileControl(&stock_, SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0) return "it was replaced while it was being opened";
  database_ = &Registry::instance().find_or_add({status.st_dev, status.st_ino});
  return database_->attach(stock_, settings);
}

// The ownership goes last, so no stock connection can have a lock that the closings would drop.
int Connection::close() {
  if (database_ == nullptr || is_inherited()) return of_stock().xClose(&stock_);
  shm_unmap(0);
  unlock(SQLITE_LOCK_NONE);
  reader_.reset();
  const int code = of_stock().xClose(&stock_);
  database_->detach();
  Registry::instance().release(*database_);
  return code;
}

Reader* Connection::reader() {
  if (!is_owner()) return nullptr;
  if (const std::uint64_t generation = database_->generation(); generation != generation_) {
    reader_.reset();
    if (std::shared_ptr<const Cache> cache = database_->cache())
      reader_ = std::make_unique<Reader>(
          std::move(cache), std::span(early_pages_).first(std::exchange(early_count_, 0)));
    generation_ = generation;
  }
  return reader_.get();
}

Reader* Connection::reader_of(int amount, sqlite3_int64 offset) {
  Reader* found = reader();
  const bool is_a_page = found != nullptr &&
                         std::cmp_equal(amount, found->cache().pool->page_bytes) &&
                         (offset & (amount - 1)) == 0;
  return is_a_page ? found : nullptr;
}

// SQLite reads parts of the first page to learn whether the file has changed, and gets the file's.
int Connection::read(void* buffer, int amount, sqlite3_int64 offset) {
  const auto size = static_cast<std::size_t>(amount);
  // A connection that leaves WAL mode keeps its own cached pages if these bytes are as it last saw
  // them, although commits in WAL mode need not change them. It would then undo those commits, or
  // corrupt the database, as it does under the stock VFS. Zeros make it drop its pages.
  if (offset == change_counter_offset && size == change_counter_bytes &&
      std::exchange(has_left_wal_, false)) {
    std::memset(buffer, 0, size);
    return SQLITE_OK;
  }
  Reader* from = reader_of(amount, offset);
  const std::uint64_t block = static_cast<std::uint64_t>(offset) / std::max<std::size_t>(size, 1);
  if (const pageio::ReadGuard page = from != nullptr ? from->read(block) : pageio::ReadGuard()) {
    std::memcpy(buffer, page.bytes().data(), size);
    ++pool_reads_;
    return SQLITE_OK;
  }
  ++stock_reads_;
  // Until it has seen the first page, SQLite may be wrong about the size of the pages.
  if (from != nullptr || !is_owner() || !fits_a_pool(size) || (offset == 0 && reader_ != nullptr))
    return of_stock().xRead(&stock_, buffer, amount, offset);

  const DeviceWait wait;
  const int code = of_stock().xRead(&stock_, buffer, amount, offset);
  if (early_count_ < early_pages_.size())
    early_pages_[early_count_++] = static_cast<PageNumber>(block + 1);
  database_->note_uncached_read(path_, size, wait.has_happened());
  return code;
}

int Connection::fetch(sqlite3_int64 offset, int amount, void** bytes) {
  if (!is_owner()) return of_stock().xFetch(&stock_, offset, amount, bytes);
  Reader* from = reader_of(amount, offset);
  *bytes = from != nullptr
               ? const_cast<void*>(lent_.lend(*from, static_cast<std::uint64_t>(offset / amount)))
               : nullptr;
  pool_reads_ += *bytes != nullptr ? 1 : 0;
  return SQLITE_OK;
}

int Connection::unfetch(sqlite3_int64 offset, void* bytes) {
  return lent_.take_back(bytes) ? SQLITE_OK : of_stock().xUnfetch(&stock_, offset, bytes);
}

// Any part of a change that failed may have reached the file. To the cache, a connection without
// locks is another program.
template <class Change, class Follow>
int Connection::change_file(Change change, Follow follow) {
  if (!is_owner()) return change();
  if (!std::exchange(is_writing_, true)) database_->begin_writes();
  const int code = change();
  bool has_followed = false;
  try {
    const Reader* of_cache = reader();
    has_followed = of_cache == nullptr || (code == SQLITE_OK && follow(of_cache->cache())) ||
                   of_cache->cache().file.refresh();
  } catch (const std::bad_alloc&) {
    reader_.reset();
  }
  if (!has_followed) database_->drop_cache();
  return code;
}

int Connection::write(const void* buffer, int amount, sqlite3_int64 offset) {
  const std::span bytes(static_cast<const std::byte*>(buffer), static_cast<std::size_t>(amount));
  database_->bytes_written.fetch_add(bytes.size(), std::memory_order_relaxed);
  return change_file([&] { return of_stock().xWrite(&stock_, buffer, amount, offset); },
                     [&](const Cache& cache) {
                       return cache.file.note_write(static_cast<std::uint64_t>(offset), bytes);
                     });
}

// Each checkpoint ends with a truncation, which mostly changes nothing.
int Connection::truncate(sqlite3_int64 bytes) {
  const auto size = static_cast<std::uint64_t>(bytes);
  return change_file([&] { return of_stock().xTruncate(&stock_, bytes); },
                     [&](const Cache& cache) {
                       return size == cache.file.size_bytes() ||
                              cache.file.refresh(size / cache.pool->page_bytes);
                     });
}

// A transaction and a checkpoint each end by giving up some lock.
void Connection::end_transaction() {
  if (reader_ != nullptr) reader_->end_transaction();
  if (std::exchange(is_writing_, false)) database_->end_writes();
}

int Connection::lock(int level) {
  if (locking_ == Locking::none) locking_ = database_->begin_locking(stock_, path_, !is_read_only_);
  if (locking_ == Locking::none) return SQLITE_BUSY;
  if (is_read_only_ && level > SQLITE_LOCK_SHARED && is_owner())
    return SQLITE_IOERR_LOCK;  // As in the stock VFS.
  const int code =
      is_owner() ? database_->locks.lock(locks_, level) : of_stock().xLock(&stock_, level);
  if (!is_owner() && code == SQLITE_OK) locks_.level = std::max(locks_.level, level);
  if (locks_.level == SQLITE_LOCK_NONE)
    database_->end_locking(std::exchange(locking_, Locking::none));
  return code;
}

int Connection::unlock(int level) {
  end_transaction();
  int code = SQLITE_OK;
  if (is_owner()) {
    database_->locks.unlock(locks_, level);
  } else {
    code = of_stock().xUnlock(&stock_, level);
    locks_.level = std::min(locks_.level, level);
  }
  if (level == SQLITE_LOCK_NONE) database_->end_locking(std::exchange(locking_, Locking::none));
  return code;
}

int Connection::check_reserved_lock(int* is_reserved) {
  if (!is_owner()) return of_stock().xCheckReservedLock(&stock_, is_reserved);
  *is_reserved = database_->locks.is_reserved() ? 1 : 0;
  return SQLITE_OK;
}

int Connection::file_control(int operation, void* argument) {
  switch (operation) {
    // With cache=shared, later openings find this same file, and must leave its settings alone.
    case ask_for_refusal: return std::exchange(was_asked_, true) ? SQLITE_NOTFOUND : SQLITE_OK;
    case join_a_pool_at_once: database_->expect_many_reads(); return SQLITE_OK;
    case SQLITE_FCNTL_PRAGMA: return answer_pragma(static_cast<char**>(argument));
    case SQLITE_FCNTL_MMAP_SIZE: return set_mmap_size(static_cast<sqlite3_int64*>(argument));
    case SQLITE_FCNTL_VFSNAME:
      *static_cast<char**>(argument) = sqlite3_mprintf("pageio");
      return SQLITE_OK;
    case SQLITE_FCNTL_LOCKSTATE:
      if (!is_owner()) break;
      *static_cast<int*>(argument) = locks_.level;
      return SQLITE_OK;
    default: break;
  }
  return of_stock().xFileControl(&stock_, operation, argument);
}

// It gives the old size. A negative one only asks for that.
int Connection::set_mmap_size(sqlite3_int64* bytes) {
  const bool was_automatic = has_automatic_mmap_;
  if (*bytes >= 0) has_automatic_mmap_ = *bytes == automatic_mmap_bytes;
  if (*bytes == automatic_mmap_bytes) *bytes = 0;
  const int code = of_stock().xFileControl(&stock_, SQLITE_FCNTL_MMAP_SIZE, bytes);
  if (was_automatic) *bytes = automatic_mmap_bytes;
  return code;
}

// The words are the answer, the pragma's name and its value.
int Connection::answer_pragma(char** words) {
  if (sqlite3_stricmp(words[1], "pageio_stats") != 0) return SQLITE_NOTFOUND;
  words[0] = sqlite3_mprintf(R"({%s,"pool_reads":%lld,"stock_reads":%lld})",
                             database_->statistics().c_str(), pool_reads_, stock_reads_);
  return words[0] != nullptr ? SQLITE_OK : SQLITE_NOMEM;
}

int Connection::shm_map(int region, int region_bytes, int may_extend, void volatile** address) {
  if (!is_owner()) return of_stock().xShmMap(&stock_, region, region_bytes, may_extend, address);
  *address = database_->wal_index.map(wal_index_, static_cast<std::size_t>(region),
                                      static_cast<std::size_t>(region_bytes), may_extend != 0);
  return SQLITE_OK;
}

int Connection::shm_lock(int first, int count, int flags) {
  if (!is_owner()) return of_stock().xShmLock(&stock_, first, count, flags);
  if ((flags & SQLITE_SHM_UNLOCK) != 0) end_transaction();
  // Who replaces a WAL database under SQLite's locks makes its connections recover the log.
  constexpr int recovery_lock = 2;
  if (flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE) && first <= recovery_lock &&
      first + count > recovery_lock) {
    database_->notice_changes();
  }
  return database_->wal_index.lock(wal_index_, static_cast<std::size_t>(first),
                                   static_cast<std::size_t>(count), flags);
}

int Connection::shm_unmap(int deletes) {
  has_left_wal_ = true;
  database_->wal_index.unmap(wal_index_);
  return of_stock().xShmUnmap(&stock_, deletes);
}

}  // namespace pageio_sqlite
