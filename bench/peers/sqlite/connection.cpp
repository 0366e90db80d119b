#include "peers/sqlite/connection.hpp"

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"

namespace peers::sqlite {
namespace {

// A digest takes one byte in this many. That is several from each page of a blob, and adds little
// to the time of a scan.
constexpr int digest_stride_bytes = 256;

std::string uri_of(const std::filesystem::path& path, std::string_view parameters) {
  std::string uri = "file://";
  for (const char letter : std::filesystem::absolute(path).string()) {
    const bool is_special = letter == '%' || letter == '?' || letter == '#';
    uri += is_special ? fmt::format("%{:02X}", int{letter}) : std::string(1, letter);
  }
  return fmt::format("{}?{}", uri, parameters);
}

std::uint64_t digest_column(sqlite3_stmt* row, int column) {
  if (sqlite3_column_type(row, column) == SQLITE_INTEGER) {
    return static_cast<std::uint64_t>(sqlite3_column_int64(row, column));
  }
  const auto* bytes = static_cast<const unsigned char*>(sqlite3_column_blob(row, column));
  const int size = sqlite3_column_bytes(row, column);
  auto digest = static_cast<std::uint64_t>(size);
  for (int at = size - 1; at >= 0; at -= digest_stride_bytes) digest = (digest * 257) + bytes[at];
  return digest;
}

}  // namespace

Connection::Connection(const std::filesystem::path& path, std::string_view parameters)
    : path_(path) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      uri_of(path, parameters).c_str(), &handle,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(code, fmt::format("opening it with \"{}\"", parameters));
}

std::string Connection::execute(const std::string& sql) {
  std::string last;
  const auto keep = [](void* into, int /*count*/, char** columns, char** /*names*/) noexcept {
    *static_cast<std::string*>(into) = columns[0] == nullptr ? "" : columns[0];
    return 0;
  };
  check(sqlite3_exec(handle_.get(), sql.c_str(), keep, &last, nullptr), sql);
  return last;
}

void Connection::load_extension(const std::filesystem::path& path) {
  check(sqlite3_enable_load_extension(handle_.get(), 1), "allowing extensions");
  const std::string name = path;
  Statement(*this, "SELECT load_extension(?)").run(std::span(name));
}

void Connection::check(int code, std::string_view doing) const {
  if (code == SQLITE_OK) return;
  aiobench::fail("{}: {}: {}", path_.string(), doing, sqlite3_errmsg(handle_.get()));
}

Statement::Statement(Connection& connection, const std::string& sql) : connection_(connection) {
  sqlite3_stmt* handle = nullptr;
  connection.check(sqlite3_prepare_v2(connection.handle_.get(), sql.c_str(), -1, &handle, nullptr),
                   sql);
  handle_.reset(handle);
}

void Statement::bind(int index, std::uint64_t number) {
  connection_.check(sqlite3_bind_int64(handle_.get(), index, static_cast<sqlite3_int64>(number)),
                    "binding a number");
}

void Statement::bind(int index, std::span<const char> bytes) {
  // The null destructor is SQLITE_STATIC: the bytes outlast the run.
  connection_.check(sqlite3_bind_blob64(handle_.get(), index, bytes.data(), bytes.size(), nullptr),
                    "binding a blob");
}

std::uint64_t Statement::digest_rows() {
  sqlite3_stmt* statement = handle_.get();
  const int columns = sqlite3_column_count(statement);
  std::uint64_t digest = 0;
  while (sqlite3_step(statement) == SQLITE_ROW) {
    for (int column = 0; column < columns; ++column) {
      digest = aiobench::random_bits(digest, digest_column(statement, column));
    }
  }
  // It returns the error of the last step, if that failed.
  if (const int code = sqlite3_reset(statement); code != SQLITE_OK) {
    connection_.check(code, sqlite3_sql(statement));
  }
  return digest;
}

}  // namespace peers::sqlite
