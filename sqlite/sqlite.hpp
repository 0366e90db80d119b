// SQLite's functions, as a loadable extension gets them.
#pragma once

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3

namespace pageio_sqlite {

// A VFS can return only a code, so the cause goes to SQLite's error log. Returns `code`.
inline int logged(int code, const char* path, const char* cause) {
  sqlite3_log(code, "pageio: %s: %s", path, cause);
  return code;
}

}  // namespace pageio_sqlite
