#include "sqlite/refusal.hpp"

#include <cstring>

namespace pageio_sqlite {
namespace {

struct Refused {
  static Refused& of(sqlite3_file* file) { return *reinterpret_cast<Refused*>(file); }

  sqlite3_file base;
  char* reason;
};

template <int Code, class... Arguments>
int answer(sqlite3_file* /*file*/, Arguments... /*arguments*/) {
  return Code;
}

int close_refused(sqlite3_file* file) {
  sqlite3_free(Refused::of(file).reason);
  return SQLITE_OK;
}

// SQLite reads the header before the hook runs.
int read_nothing(sqlite3_file* /*file*/, void* buffer, int amount, sqlite3_int64 /*offset*/) {
  std::memset(buffer, 0, static_cast<std::size_t>(amount));
  return SQLITE_IOERR_SHORT_READ;
}

int give_reason(sqlite3_file* file, int operation, void* argument) {
  if (operation != ask_for_refusal) return SQLITE_NOTFOUND;
  *static_cast<const char**>(argument) = Refused::of(file).reason;
  return SQLITE_OK;
}

constexpr sqlite3_io_methods refused_methods{.iVersion = 1,
                                             .xClose = close_refused,
                                             .xRead = read_nothing,
                                             .xWrite = answer<SQLITE_CANTOPEN>,
                                             .xTruncate = answer<SQLITE_CANTOPEN>,
                                             .xSync = answer<SQLITE_CANTOPEN>,
                                             .xFileSize = answer<SQLITE_CANTOPEN>,
                                             .xLock = answer<SQLITE_CANTOPEN>,
                                             .xUnlock = answer<SQLITE_OK>,
                                             .xCheckReservedLock = answer<SQLITE_CANTOPEN>,
                                             .xFileControl = give_reason,
                                             .xSectorSize = answer<0>,
                                             .xDeviceCharacteristics = answer<0>,
                                             .xShmMap = nullptr,
                                             .xShmLock = nullptr,
                                             .xShmBarrier = nullptr,
                                             .xShmUnmap = nullptr,
                                             .xFetch = nullptr,
                                             .xUnfetch = nullptr};

}  // namespace

int open_refused(sqlite3_file* file, const char* path, const std::string& reason) {
  logged(SQLITE_CANTOPEN, path, reason.c_str());
  char* kept = sqlite3_mprintf("%s", reason.c_str());
  if (kept == nullptr) return SQLITE_CANTOPEN;
  Refused::of(file) = {{&refused_methods}, kept};
  return SQLITE_OK;
}

}  // namespace pageio_sqlite
