// A database that cannot be opened, and knows why.
//
// A failure of xOpen can only be a code. So it succeeds, with a file that fails whatever is tried
// with it. The extension's hook then fails sqlite3_open with the reason. An ATTACH has no such
// hook, and fails with SQLITE_CANTOPEN when it reads the schema.
#pragma once

#include <string>

#include "sqlite/sqlite.hpp"

namespace pageio_sqlite {

// Makes `file` such a one, and logs the reason. Returns what xOpen should.
int open_refused(sqlite3_file* file, const char* path, const std::string& reason);

}  // namespace pageio_sqlite
