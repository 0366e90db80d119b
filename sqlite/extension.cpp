// The VFS "pageio", as SQLite sees it. It is the stock VFS with another xOpen, which takes only
// main databases: journals, logs and temporary files are the stock VFS's own.
#include <mutex>
#include <string>

#include "sqlite/connection.hpp"
#include "sqlite/refusal.hpp"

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

template <auto method, class... Arguments>
int leave_to_stock(sqlite3_file* file, Arguments... arguments) {
  sqlite3_file* stock = Handle::of(file).stock();
  return (stock->pMethods->*method)(stock, arguments...);
}

// A forked child lets go of nothing, since threads that it does not have may hold any mutex.
int close_file(sqlite3_file* file) {
  Connection* connection = Handle::of(file).connection;
  const int code = unless_out_of_memory([&] { return connection->close(); });
  if (!connection->is_inherited()) delete connection;
  return code;
}

// The cache could not follow a batch of writes that is rolled back, and serves only whole pages.
int device_characteristics(sqlite3_file* file) {
  constexpr int subpage_read = 0x8000;  // Of SQLite 3.47.
  return leave_to_stock<&sqlite3_io_methods::xDeviceCharacteristics>(file) &
         ~(SQLITE_IOCAP_BATCH_ATOMIC | subpage_read);
}

constexpr sqlite3_io_methods methods{
    .iVersion = 3,
    .xClose = close_file,
    .xRead = forward<&Connection::read>,
    .xWrite = forward<&Connection::write>,
    .xTruncate = forward<&Connection::truncate>,
    .xSync = leave_to_stock<&sqlite3_io_methods::xSync>,
    .xFileSize = leave_to_stock<&sqlite3_io_methods::xFileSize>,
    .xLock = forward<&Connection::lock>,
    .xUnlock = forward<&Connection::unlock>,
    .xCheckReservedLock = forward<&Connection::check_reserved_lock>,
    .xFileControl = forward<&Connection::file_control>,
    .xSectorSize = leave_to_stock<&sqlite3_io_methods::xSectorSize>,
    .xDeviceCharacteristics = device_characteristics,
    .xShmMap = forward<&Connection::shm_map>,
    .xShmLock = forward<&Connection::shm_lock>,
    .xShmBarrier =
        [](sqlite3_file* /*file*/) { std::atomic_thread_fence(std::memory_order_seq_cst); },
    .xShmUnmap = forward<&Connection::shm_unmap>,
    .xFetch = forward<&Connection::fetch>,
    .xUnfetch = forward<&Connection::unfetch>};

int open_database(const char* name, sqlite3_file* file, int flags, int* out_flags) {
  std::string failure;
  const Settings settings = Settings::of(name, failure);
  if (!failure.empty()) return open_refused(file, name, failure);
  Handle& handle = Handle::of(file);
  auto connection = std::make_unique<Connection>(*handle.stock());
  int granted = flags;
  if (const int code = stock_vfs->xOpen(stock_vfs, name, handle.stock(), flags, &granted))
    return code;
  if (out_flags != nullptr) *out_flags = granted;
  // From here on SQLite closes the file, even if this call fails.
  handle = {{&methods}, connection.release()};
  failure = handle.connection->open(name, settings, (granted & SQLITE_OPEN_READONLY) != 0);
  if (failure.empty()) return SQLITE_OK;
  close_file(file);
  file->pMethods = nullptr;
  return open_refused(file, name, failure);
}

int open_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags,
              int* out_flags) {
  const bool is_database =
      (flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_DELETEONCLOSE)) == SQLITE_OPEN_MAIN_DB;
  if (!is_database || name == nullptr) {
    return stock_vfs->xOpen(stock_vfs, name, file, flags, out_flags);
  }
  file->pMethods = nullptr;
  return unless_out_of_memory([&] { return open_database(name, file, flags, out_flags); });
}

// SQLite calls it at the end of each sqlite3_open, whatever the VFS.
int finish_opening(sqlite3* db, char** error, const sqlite3_api_routines* /*api*/) {
  const char* reason = nullptr;
  if (sqlite3_file_control(db, "main", ask_for_refusal, static_cast<void*>(&reason)) != SQLITE_OK)
    return SQLITE_OK;
  if (reason != nullptr) {
    *error = sqlite3_mprintf("pageio: %s", reason);
    return SQLITE_CANTOPEN;
  }
  sqlite3_int64 mmap_bytes = -1;
  sqlite3_file_control(db, "main", SQLITE_FCNTL_MMAP_SIZE, &mmap_bytes);
  if (mmap_bytes != 0) return SQLITE_OK;
  static_assert(automatic_mmap_bytes == 9223372036854775807);
  sqlite3_exec(db, "PRAGMA main.mmap_size = 9223372036854775807", nullptr, nullptr, nullptr);
  return sqlite3_exec(db, "", nullptr, nullptr,
                      nullptr);  // An error left over would fail the open.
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
  int code =
      sqlite3_vfs_find("pageio") == &vfs ? SQLITE_OK : sqlite3_vfs_register(&vfs, /*makeDflt=*/0);
  if (code == SQLITE_OK)
    code = sqlite3_auto_extension(reinterpret_cast<void (*)()>(pageio_sqlite::finish_opening));
  return code == SQLITE_OK ? SQLITE_OK_LOAD_PERMANENTLY : code;
}
