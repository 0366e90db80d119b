#include "sqlite/database.hpp"

#include <cerrno>
#include <cstring>

namespace pageio_sqlite {

int Database::attach(sqlite3_file& stock, const Settings& settings) {
  const std::scoped_lock lock(mutex_);
  if (connections_++ > 0) return SQLITE_OK;
  settings_ = settings;
  pool_has_failed_ = false;
  const int code = own_locked();
  if (code != SQLITE_OK) return code == SQLITE_BUSY ? SQLITE_OK : code;
  return start_pool(stock);
}

// Pages that cannot be written are lost here. SQLite has been told of each such failure that
// mattered, and has kept its journal or its log.
int Database::detach() {
  const std::scoped_lock lock(mutex_);
  if (--connections_ > 0) return SQLITE_OK;
  const int code = stop_pool();
  pool_.reset();
  return code;
}

int Database::own() {
  if (is_owned_) return SQLITE_OK;
  const std::scoped_lock lock(mutex_);
  return own_locked();
}

int Database::own_locked() {
  const int error = ownership_.try_acquire();
  if (error == EAGAIN) return SQLITE_BUSY;
  if (error != 0)
    return logged(SQLITE_IOERR_LOCK, "cannot take an OFD lock", ::strerrordesc_np(error));
  is_owned_ = may_start_pool_ = true;
  return SQLITE_OK;
}

int Database::start_pool(sqlite3_file& stock) {
  may_start_pool_ = false;
  if (pool_ || !is_owned_ || pool_has_failed_) return SQLITE_OK;
  std::array<std::uint8_t, PageLayout::header_bytes> header{};
  sqlite3_int64 bytes = 0;
  if (const int code = stock.pMethods->xFileSize(&stock, &bytes); code != SQLITE_OK || bytes == 0)
    return code;
  const int code = stock.pMethods->xRead(&stock, header.data(), header.size(), 0);
  if (code != SQLITE_OK) return code == SQLITE_IOERR_SHORT_READ ? SQLITE_OK : code;
  const std::optional<PageLayout> layout = PageLayout::in(header);
  if (!layout || bytes % layout->page_bytes != 0) return SQLITE_OK;

  ++generation_;
  const int failure = pool_.emplace(*layout).open(ownership_.descriptor(), settings_);
  pool_has_failed_ = failure != PAGEIO_OK;
  if (pool_has_failed_) pool_.reset();
  return sqlite_code_of(failure, SQLITE_CANTOPEN);
}

int Database::stop_pool() {
  if (!pool_) return SQLITE_OK;
  const int code = sqlite_code_of(pool_->write_back(), SQLITE_IOERR_WRITE);
  if (code == SQLITE_OK) pool_.reset();
  return code;
}

// A pool that cannot start in the middle of a connection's work has been logged, and is done
// without.
Database::Access Database::access(sqlite3_file& stock) {
  if (may_start_pool_) {
    const std::scoped_lock lock(mutex_);
    start_pool(stock);
  }
  std::shared_lock lock(mutex_);
  return {std::move(lock), pool_ ? &*pool_ : nullptr, generation_};
}

int Database::write(sqlite3_file& stock, Bytes bytes, std::uint64_t offset) {
  if (const Access shared = access(stock);
      shared.pool != nullptr && shared.pool->can_write(bytes, offset)) {
    return sqlite_code_of(shared.pool->write(bytes, offset), SQLITE_IOERR_WRITE);
  }
  const std::scoped_lock lock(mutex_);
  if (const int code = stop_pool()) return code;
  return stock.pMethods->xWrite(&stock, bytes.data(), static_cast<int>(bytes.size()),
                                static_cast<sqlite3_int64>(offset));
}

// A checkpoint that has copied the whole log ends with a truncation, and with synchronous=OFF
// nothing else follows whose failure SQLite would heed. It then reuses the log, so the pages must
// be written now.
int Database::truncate(sqlite3_file& stock, std::uint64_t bytes) {
  const bool has_that_size = [&] {
    const Access shared = access(stock);
    return shared.pool != nullptr && shared.pool->size_bytes() == bytes;
  }();
  const int code = has_that_size ? SQLITE_OK : change_size(stock, bytes);
  return code != SQLITE_OK ? code : write_back();
}

int Database::change_size(sqlite3_file& stock, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (pool_ && pool_->can_resize(bytes))
    return sqlite_code_of(pool_->resize(bytes), SQLITE_IOERR_TRUNCATE);
  if (const int code = stop_pool()) return code;
  return stock.pMethods->xTruncate(&stock, static_cast<sqlite3_int64>(bytes));
}

int Database::write_back() {
  const std::shared_lock lock(mutex_);
  if (pool_) return sqlite_code_of(pool_->write_back(), SQLITE_IOERR_WRITE);
  may_start_pool_ = true;
  return SQLITE_OK;
}

}  // namespace pageio_sqlite
