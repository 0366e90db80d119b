#include "sqlite/database.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <sstream>

#include "sqlite/registry.hpp"

namespace pageio_sqlite {
namespace {

// A pool has nothing to offer to a database that SQLite's own cache holds, or to a connection that
// reads a few pages from the kernel's. So it is joined after so many reads, or a few from a device.
constexpr std::int64_t worth_of_a_wait = 256;
std::int64_t reads_before_cache(const Settings& settings) {
  return settings.is_default() ? 8 * worth_of_a_wait : 1;
}

// That of the stock VFS's default, if the file has none yet that a pool can hold.
std::size_t page_bytes_in(sqlite3_file& stock) {
  std::array<std::uint8_t, 2> field{};  // It is big-endian, but 1 stands for 65,536.
  stock.pMethods->xRead(&stock, field.data(), field.size(), 16);
  const std::size_t bytes = (std::size_t{field[0]} << 8) | (std::size_t{field[1]} << 16);
  return fits_a_pool(bytes) ? bytes : 4096;
}

}  // namespace

std::string Database::attach(sqlite3_file& stock, const Settings& settings) {
  const std::scoped_lock lock(mutex_);
  std::string failure;
  if (connections_++ > 0) return failure;
  settings_ = settings;
  reads_until_cache_ = reads_before_cache(settings);
  if (!settings.is_default()) pool_ = Pool::of(settings, page_bytes_in(stock), failure);
  return failure;
}

void Database::detach() {
  const std::scoped_lock lock(mutex_);
  if (--connections_ > 0) return;
  set_cache(nullptr);
  pool_.reset();
}

// While one of our connections has the stock VFS's locks, owning would make all the others wait for
// it. So they use those locks too.
Locking Database::begin_locking(sqlite3_file& stock, const char* path, bool may_own) {
  const std::scoped_lock lock(mutex_);
  if (!ownership_.is_acquired()) {
    const Locking locking =
        may_own && stock_lockers_ == 0 ? try_to_own(stock, path) : Locking::by_stock_vfs;
    if (locking == Locking::by_stock_vfs) ++stock_lockers_;
    return locking;
  }
  compare_stamps();
  return Locking::by_owner;
}

void Database::notice_changes() {
  const std::scoped_lock lock(mutex_);
  compare_stamps();
}

void Database::compare_stamps() {
  if (cache_ == nullptr || writers_ > 0) return;
  const Stamp now = stamp_now();
  if (std::exchange(stamp_, now) != now && !cache_->file.refresh()) set_cache(nullptr);
}

// Whoever closes any descriptor of the file makes the kernel forget the process's POSIX locks, and
// the stock VFS itself can do so just after another thread has taken one. That thread goes on as if
// it had its lock. Only then does the stock VFS grant a shared lock without asking the kernel.
Locking Database::try_to_own(sqlite3_file& stock, const char* path) {
  if (ownership_.descriptor() < 0) {
    const auto no_forks = Registry::instance().hold_off_forks();
    ownership_.open(path);
  }
  const int error = ownership_.try_acquire();
  if (error == EAGAIN) return Locking::none;
  if (error != 0) {
    if (!std::exchange(has_warned_, true))
      logged(SQLITE_WARNING, path,
             "it cannot be owned, so it has the stock VFS's locks and no pool");
    return Locking::by_stock_vfs;
  }
  if (stock.pMethods->xLock(&stock, SQLITE_LOCK_SHARED) != SQLITE_OK) return Locking::by_owner;
  stock.pMethods->xUnlock(&stock, SQLITE_LOCK_NONE);
  ownership_.give_up();
  return Locking::none;
}

void Database::end_locking(Locking locking) {
  if (locking != Locking::by_stock_vfs) return;
  const std::scoped_lock lock(mutex_);
  --stock_lockers_;
}

void Database::begin_writes() {
  const std::scoped_lock lock(mutex_);
  ++writers_;
}

void Database::end_writes() {
  const std::scoped_lock lock(mutex_);
  if (--writers_ == 0 && cache_ != nullptr) stamp_ = stamp_now();
}

Database::Stamp Database::stamp_now() const {
  struct stat status{};
  Stamp stamp;
  auto& fields = stamp.change_counter_and_more;
  if (::fstat(ownership_.descriptor(), &status) == 0 &&
      ::pread(ownership_.descriptor(), fields.data(), fields.size(), change_counter_offset) >= 0) {
    stamp.size_and_time = {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }
  return stamp;
}

std::shared_ptr<const Cache> Database::cache() {
  const std::scoped_lock lock(mutex_);
  return cache_;
}

// A writer looks for the cache after its write. So if it finds none, the cache's reads come later.
void Database::set_cache(std::shared_ptr<const Cache> cache) {
  if (cache_ != nullptr) reads_until_cache_ = reads_before_cache(settings_);
  cache_ = std::move(cache);
  ++generation_;
}

// If no pool starts, the count stays at 0 or below, and there is no second try.
void Database::note_uncached_read(const char* path, std::size_t page_bytes, bool has_waited) {
  const std::int64_t worth = has_waited ? worth_of_a_wait : 1;
  const std::int64_t left = reads_until_cache_.fetch_sub(worth);
  if (left <= 0 || left > worth) return;
  const std::scoped_lock lock(mutex_);
  if (cache_ != nullptr && cache_->pool->page_bytes == page_bytes) {
    reads_until_cache_ = reads_before_cache(settings_);  // The read began before the cache did.
    return;
  }
  std::string failure;
  if (pool_ == nullptr || pool_->page_bytes != page_bytes)
    pool_ = Pool::of(settings_, page_bytes, failure);
  if (pool_ == nullptr) logged(SQLITE_WARNING, "going on without a pool", failure.c_str());
  const int descriptor = pool_ != nullptr ? ownership_.open_for_reading(path) : -1;
  stamp_ = stamp_now();
  set_cache(descriptor >= 0 ? Cache::open(pool_, descriptor, settings_.direct) : nullptr);
  // With a cache it counts the reads of pages of another size, which a VACUUM can bring. Without
  // one, an idle connection may still have the file open in that pool.
  if (pool_ != nullptr) reads_until_cache_ = reads_before_cache(cache_ ? settings_ : Settings());
}

void Database::drop_cache() {
  const std::scoped_lock lock(mutex_);
  set_cache(nullptr);
}

std::string Database::statistics() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t swept = cache_ != nullptr ? cache_->pages_swept.load() : 0;
  const pageio::FileStats stats = cache_ != nullptr ? cache_->file.stats() : pageio::FileStats();
  std::ostringstream json;
  json.imbue(std::locale::classic());
  json << R"("method":")" << (pool_ ? to_string(pool_->buffers.effective().method) : "none")
       << R"(","direct":)" << std::boolalpha << (cache_ != nullptr && cache_->is_direct)
       << R"(,"pool_bytes":)" << (pool_ ? pool_->frames * pool_->page_bytes : 0) << R"(,"misses":)"
       << stats.cache.misses - swept << R"(,"look_ahead_used":)" << stats.cache.look_ahead_used
       << R"(,"look_ahead_wasted":)" << stats.cache.look_ahead_wasted << R"(,"reads":)"
       << stats.io.reads << R"(,"bytes_read":)" << stats.io.bytes_read << R"(,"bytes_written":)"
       << bytes_written;
  return json.str();
}

}  // namespace pageio_sqlite
