// The VFS "pageio", as SQLite sees it. It is the stock VFS with another xOpen, which takes only
// main databases: journals, logs and temporary files are the stock VFS's own.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "sqlite/connection.hpp"

SQLITE_EXTENSION_INIT1

namespace pageio_sqlite {
namespace {

sqlite3_vfs* stock_vfs = nullptr;

// What SQLite allocates for a main database. The stock VFS's file follows it.
struct Handle {
  static Handle& of(sqlite3_file* file) { return *reinterpret_cast<Handle*>(file); }
  sqlite3_file* stock() { return reinterpret_cast<sqlite3_file*>(this + 1); }

  sqlite3_file base;
  Connection* connection;
};

template <class Work>
int unless_out_of_memory(Work work) try {
  return work();
} catch (const std::bad_alloc&) {
  return SQLITE_IOERR_NOMEM;
}

template <auto member, class... Arguments>
int forward(sqlite3_file* file, Arguments... arguments) {
  Connection& connection = *Handle::of(file).connection;
  if (connection.is_inherited())
    return logged(SQLITE_IOERR, "after a fork", "the database is the parent's");
  return unless_out_of_memory([&] { return (connection.*member)(arguments...); });
}

// The stock file goes last. It puts off closing its descriptor while stock connections have locks.
int close_file(sqlite3_file* file) {
  Handle& handle = Handle::of(file);
  const int code = handle.connection != nullptr ? handle.connection->close() : SQLITE_OK;
  delete handle.connection;
  const int of_stock = handle.stock()->pMethods->xClose(handle.stock());
  return code != SQLITE_OK ? code : of_stock;
}

int sector_size(sqlite3_file* file) {
  sqlite3_file* stock = Handle::of(file).stock();
  return stock->pMethods->xSectorSize(stock);
}

// The pool writes when it likes, and through another descriptor, so no batch of writes is atomic.
int device_characteristics(sqlite3_file* file) {
  sqlite3_file* stock = Handle::of(file).stock();
  return stock->pMethods->xDeviceCharacteristics(stock) & SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

constexpr sqlite3_io_methods methods{
    .iVersion = 2,
    .xClose = close_file,
    .xRead = forward<&Connection::read>,
    .xWrite = forward<&Connection::write>,
    .xTruncate = forward<&Connection::truncate>,
    .xSync = forward<&Connection::sync>,
    .xFileSize = forward<&Connection::file_size>,
    .xLock = forward<&Connection::lock>,
    .xUnlock = forward<&Connection::unlock>,
    .xCheckReservedLock = forward<&Connection::check_reserved_lock>,
    .xFileControl = forward<&Connection::file_control>,
    .xSectorSize = sector_size,
    .xDeviceCharacteristics = device_characteristics,
    .xShmMap = forward<&Connection::shm_map>,
    .xShmLock = forward<&Connection::shm_lock>,
    .xShmBarrier =
        [](sqlite3_file* /*file*/) { std::atomic_thread_fence(std::memory_order_seq_cst); },
    .xShmUnmap = forward<&Connection::shm_unmap>,
    .xFetch = nullptr,
    .xUnfetch = nullptr};

// A write lock needs a descriptor that can write. Without one, another process could change the
// database by way of its log, and the pool would serve stale pages. Whoever says that a database
// is immutable wants no locks.
bool can_be_owned(const char* name) {
  if (sqlite3_uri_boolean(name, "immutable", 0) != 0) return false;
  struct stat status{};
  if (::stat(name, &status) != 0) return errno == ENOENT;
  return S_ISREG(status.st_mode) && ::faccessat(AT_FDCWD, name, R_OK | W_OK, AT_EACCESS) == 0;
}

int open_database(const char* name, sqlite3_file* file, int flags, int* out_flags) {
  const std::optional<Settings> settings = Settings::of(name);
  if (!settings) return SQLITE_CANTOPEN;
  Handle& handle = Handle::of(file);
  if (const int code = stock_vfs->xOpen(stock_vfs, name, handle.stock(), flags, out_flags))
    return code;
  handle.connection = nullptr;
  const int code = unless_out_of_memory([&] {
    handle.connection = new Connection(*handle.stock());
    return handle.connection->open(name, *settings, (flags & SQLITE_OPEN_READONLY) != 0);
  });
  if (code == SQLITE_OK) {
    file->pMethods = &methods;
  } else {
    close_file(file);
  }
  return code;
}

int open_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags,
              int* out_flags) {
  const bool is_database =
      (flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_DELETEONCLOSE)) == SQLITE_OPEN_MAIN_DB;
  if (!is_database || name == nullptr || !can_be_owned(name)) {
    return stock_vfs->xOpen(stock_vfs, name, file, flags, out_flags);
  }
  file->pMethods = nullptr;
  return unless_out_of_memory([&] { return open_database(name, file, flags, out_flags); });
}

sqlite3_vfs make_vfs() {
  stock_vfs = sqlite3_vfs_find("unix");
  sqlite3_vfs vfs = *stock_vfs;
  vfs.szOsFile += int{sizeof(Handle)};
  vfs.pNext = nullptr;
  vfs.zName = "pageio";
  vfs.xOpen = open_file;
  return vfs;
}

}  // namespace
}  // namespace pageio_sqlite

// SQLite derives this name from that of the file, libpageio_sqlite.so.
extern "C" [[gnu::visibility("default")]] int sqlite3_pageiosqlite_init(
    sqlite3* /*db*/, char** error, const sqlite3_api_routines* api) {
  // All that calls SQLite goes through one table of functions, so it can serve only one copy of it.
  static std::once_flag once;
  std::call_once(once, [&] { sqlite3_api = api; });
  if (sqlite3_api != api || api->vfs_find("unix") == nullptr) {
    *error = api->mprintf(
        "pageio needs the unix VFS, and can serve only one copy of SQLite in a process");
    return SQLITE_ERROR;
  }
  static sqlite3_vfs vfs = pageio_sqlite::make_vfs();
  // Registering it again would end its being the default, if the host has made it that.
  const int code =
      sqlite3_vfs_find("pageio") == &vfs ? SQLITE_OK : sqlite3_vfs_register(&vfs, /*makeDflt=*/0);
  return code == SQLITE_OK ? SQLITE_OK_LOAD_PERMANENTLY : code;
}
