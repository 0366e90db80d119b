// SQLite's functions, as a loadable extension gets them.
#pragma once

#include <sqlite3ext.h>

#include <cstddef>

SQLITE_EXTENSION_INIT3

namespace pageio_sqlite {

// The bytes of the header by which SQLite learns that a file has changed.
inline constexpr int change_counter_offset = 24;
inline constexpr std::size_t change_counter_bytes = 16;

// A file control that only this VFS knows. Its argument is a const char**, which gets the reason
// why the file was refused, or stays as it is.
inline constexpr int ask_for_refusal = 0x7067696F;

// Another, for tests. The database joins a pool at its next read, however small and warm it is.
inline constexpr int join_a_pool_at_once = 0x70676970;

// A VFS can return only a code, so the cause goes to SQLite's error log. Returns `code`.
inline int logged(int code, const char* path, const char* cause) {
  sqlite3_log(code, "pageio: %s: %s", path, cause);
  return code;
}

}  // namespace pageio_sqlite
