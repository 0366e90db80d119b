#include "sqlite/connection.hpp"

#include <algorithm>
#include <cstring>

namespace pageio_sqlite {
namespace {

// A window of so many bytes keeps a device busy with merged reads.
constexpr std::uint64_t max_window_bytes = std::uint64_t{4} << 20;

// Each page may need a request of its own, and the pool has only so many.
constexpr std::uint64_t max_window_requests = 1024;

// A prefetched page is kept only until half a pool has come in, and a query can have several runs.
std::size_t max_window_pages(const Pool& pool) {
  const std::uint64_t bytes = std::min(max_window_bytes, pool.settings().pool_bytes / 16);
  return std::min(bytes / pool.layout().page_bytes, max_window_requests);
}

// Direct reads get no read-ahead from the kernel, and `sync` never reads a page that nobody asks
// for.
bool gains_from_runs(const Settings& settings) {
  return !settings.direct && settings.method != PAGEIO_METHOD_SYNC;
}

}  // namespace

int Connection::open(const char* path, const Settings& settings, bool is_read_only) {
  is_read_only_ = is_read_only;
  if (const int code = Registry::instance().find_or_add(path, database_)) return code;
  const int code = database_->attach(stock_, settings);
  int has_moved = 0;  // If so, the stock file may be another one than the pool's.
  stock_.pMethods->xFileControl(&stock_, SQLITE_FCNTL_HAS_MOVED, &has_moved);
  return has_moved != 0 ? logged(SQLITE_CANTOPEN, path, "it was replaced while it was being opened")
                        : code;
}

int Connection::close() {
  if (database_ == nullptr || is_inherited()) return SQLITE_OK;
  database_->wal_index.unmap(wal_index_);
  database_->locks.unlock(locks_, SQLITE_LOCK_NONE);
  const int code = database_->detach();
  Registry::instance().release(*database_);
  return code;
}

int Connection::read(void* buffer, int amount, sqlite3_int64 offset) {
  const Database::Access access = database_->access(stock_);
  ++(access.pool != nullptr ? pool_reads_ : stock_reads_);
  if (access.pool == nullptr) return stock_.pMethods->xRead(&stock_, buffer, amount, offset);
  pool_ = access.pool;
  if (generation_ != access.generation) {
    predictor_.emplace(*this, max_window_pages(*pool_), gains_from_runs(pool_->settings()));
    generation_ = access.generation;
  }

  const std::size_t page_bytes = pool_->layout().page_bytes;
  std::span rest(static_cast<std::uint8_t*>(buffer), static_cast<std::size_t>(amount));
  for (auto at = static_cast<std::uint64_t>(offset); !rest.empty();) {
    if (at >= pool_->size_bytes()) {
      std::ranges::fill(rest, 0);
      return SQLITE_IOERR_SHORT_READ;
    }
    const std::size_t size = std::min(rest.size(), page_bytes - (at % page_bytes));
    if (const int code = read_part_of_page(at / page_bytes, at % page_bytes, rest.first(size)))
      return code;
    rest = rest.subspan(size);
    at += size;
  }
  return SQLITE_OK;
}

int Connection::read_part_of_page(std::uint64_t block, std::size_t start,
                                  std::span<std::uint8_t> part) {
  // A guess is never worth failing for, nor may it leave a page latched.
  const auto predict = [&](auto step) {
    try {
      if (predictor_) step(*predictor_);
    } catch (const std::bad_alloc&) {
      predictor_.reset();
    }
    held_.release();
  };
  const auto copy = [&] { std::memcpy(part.data(), &held_.bytes()[start], part.size()); };
  const auto page = static_cast<PageNumber>(block + 1);
  const PageLayout layout = pool_->layout();

  const bool is_in_pool = held_.try_read(pool_->file(), block) == PAGEIO_OK;
  if (is_in_pool) copy();
  held_.release();
  predict([&](Predictor& predictor) { predictor.before_read(page, is_in_pool); });
  if (!is_in_pool) {
    if (const int code = held_.read(pool_->file(), block))
      return sqlite_code_of(code, SQLITE_IOERR_READ);
    copy();
    held_.release();
  }
  const Bytes whole = part.size() == layout.page_bytes ? part.first(layout.usable_bytes) : Bytes();
  predict([&](Predictor& predictor) { predictor.after_read(page, whole); });
  return SQLITE_OK;
}

Bytes Connection::look(PageNumber page) {
  const bool exists = page > 0 && page <= pageio_file_block_count(pool_->file());
  if (!exists || held_.read(pool_->file(), page - 1) != PAGEIO_OK) return {};
  return held_.bytes().first(pool_->layout().usable_bytes);
}

// Page 0 becomes a block past any end, which is passed over.
std::size_t Connection::prefetch(std::span<const PageNumber> pages) {
  held_.release();
  std::vector<std::uint64_t> blocks(pages.size());
  std::ranges::transform(pages, blocks.begin(), [](std::uint64_t page) { return page - 1; });
  std::size_t started = 0;
  pageio_file_prefetch(pool_->file(), blocks.data(), blocks.size(), &started);
  return started;
}

// The pool's descriptor can write whoever asks, and with nolock=1 no lock comes before a write.
int Connection::check_may_write() { return is_read_only_ ? SQLITE_IOERR_WRITE : database_->own(); }

int Connection::write(const void* buffer, int amount, sqlite3_int64 offset) {
  if (const int code = check_may_write()) return code;
  return database_->write(
      stock_, {static_cast<const std::uint8_t*>(buffer), static_cast<std::size_t>(amount)},
      static_cast<std::uint64_t>(offset));
}

int Connection::truncate(sqlite3_int64 bytes) {
  if (const int code = check_may_write()) return code;
  return database_->truncate(stock_, static_cast<std::uint64_t>(in_whole_chunks(bytes)));
}

int Connection::sync(int flags) {
  if (const int code = database_->write_back()) return code;
  return stock_.pMethods->xSync(&stock_, flags);
}

int Connection::file_size(sqlite3_int64* bytes) {
  const Database::Access access = database_->access(stock_);
  if (access.pool == nullptr) return stock_.pMethods->xFileSize(&stock_, bytes);
  *bytes = static_cast<sqlite3_int64>(access.pool->size_bytes());
  return SQLITE_OK;
}

int Connection::lock(int level) {
  if (is_read_only_ && level > SQLITE_LOCK_SHARED)
    return SQLITE_IOERR_LOCK;  // As in the stock VFS.
  if (const int code = database_->own()) return code;
  return database_->locks.lock(locks_, level);
}

int Connection::unlock(int level) {
  database_->locks.unlock(locks_, level);
  return SQLITE_OK;
}

int Connection::check_reserved_lock(int* is_reserved) {
  *is_reserved = database_->locks.is_reserved() ? 1 : 0;
  return SQLITE_OK;
}

int Connection::file_control(int operation, void* argument) {
  switch (operation) {
    // The first comes at each commit and rollback, before the journal goes, even where no xSync
    // follows. The second ends each checkpoint, even one that a reader has cut short.
    case SQLITE_FCNTL_SYNC:
    case SQLITE_FCNTL_CKPT_DONE: return database_->write_back();
    case SQLITE_FCNTL_SIZE_HINT: return take_size_hint(*static_cast<sqlite3_int64*>(argument));
    case SQLITE_FCNTL_CHUNK_SIZE: chunk_bytes_ = *static_cast<int*>(argument); break;
    case SQLITE_FCNTL_PRAGMA: return answer_pragma(static_cast<char**>(argument));
    case SQLITE_FCNTL_LOCKSTATE: *static_cast<int*>(argument) = locks_.level; return SQLITE_OK;
    case SQLITE_FCNTL_MMAP_SIZE: *static_cast<sqlite3_int64*>(argument) = 0; return SQLITE_OK;
    case SQLITE_FCNTL_VFSNAME:
      *static_cast<char**>(argument) = sqlite3_mprintf("pageio");
      return SQLITE_OK;
    default: break;
  }
  return stock_.pMethods->xFileControl(&stock_, operation, argument);
}

sqlite3_int64 Connection::in_whole_chunks(sqlite3_int64 bytes) const {
  return chunk_bytes_ > 0 ? (bytes + chunk_bytes_ - 1) / chunk_bytes_ * chunk_bytes_ : bytes;
}

// A pool makes room for a page before it takes the page. This spares it a system call for each,
// so a hint of one page is of no use.
int Connection::take_size_hint(sqlite3_int64 bytes) {
  if (const int code = check_may_write()) return code;
  const Database::Access access = database_->access(stock_);
  if (access.pool == nullptr)
    return stock_.pMethods->xFileControl(&stock_, SQLITE_FCNTL_SIZE_HINT, &bytes);
  const std::uint64_t pages =
      static_cast<std::uint64_t>(in_whole_chunks(bytes)) / access.pool->layout().page_bytes;
  if (chunk_bytes_ <= 0 && pages <= pageio_file_block_count(access.pool->file()) + 1)
    return SQLITE_OK;
  return sqlite_code_of(pageio_file_grow_to(access.pool->file(), pages), SQLITE_IOERR_WRITE);
}

// The words are the answer, the pragma's name and its value.
int Connection::answer_pragma(char** words) {
  if (sqlite3_stricmp(words[1], "pageio_stats") != 0) return SQLITE_NOTFOUND;
  const Database::Access access = database_->access(stock_);
  const Settings settings =
      access.pool != nullptr ? access.pool->settings() : Settings{.pool_bytes = 0};
  pageio_stats stats{};
  stats.struct_size = sizeof stats;
  pageio_file_stats(access.pool != nullptr ? access.pool->file() : nullptr, &stats);
  const auto number = [](std::uint64_t count) { return static_cast<long long>(count); };
  words[0] = sqlite3_mprintf(
      R"({"method":"%s","direct":%s,"pool_bytes":%lld,"pool_reads":%lld,"stock_reads":%lld,)"
      R"("misses":%lld,"look_ahead_used":%lld,"look_ahead_wasted":%lld,"reads":%lld,"bytes_read":%lld,"bytes_written":%lld})",
      access.pool != nullptr ? method_names.at(settings.method) : "none",
      settings.direct ? "true" : "false", number(settings.pool_bytes), pool_reads_, stock_reads_,
      number(stats.misses), number(stats.look_ahead_used), number(stats.look_ahead_wasted),
      number(stats.reads), number(stats.bytes_read), number(stats.bytes_written));
  return words[0] != nullptr ? SQLITE_OK : SQLITE_NOMEM;
}

int Connection::shm_map(int region, int region_bytes, int may_extend, void volatile** address) {
  *address = database_->wal_index.map(wal_index_, static_cast<std::size_t>(region),
                                      static_cast<std::size_t>(region_bytes), may_extend != 0);
  return SQLITE_OK;
}

int Connection::shm_lock(int first, int count, int flags) {
  return database_->wal_index.lock(wal_index_, static_cast<std::size_t>(first),
                                   static_cast<std::size_t>(count), flags);
}

int Connection::shm_unmap(int /*deletes*/) {
  database_->wal_index.unmap(wal_index_);
  return SQLITE_OK;
}

}  // namespace pageio_sqlite
