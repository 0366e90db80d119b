// As much of SQLite's API as the comparison uses. Every failure throws.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace peers::sqlite {

class Connection {
 public:
  // `parameters` are those of a URI, such as "vfs=pageio&direct=1".
  explicit Connection(const std::filesystem::path& path, std::string_view parameters = {});

  // Runs one or more statements. Returns the first column of the last row, if there was one.
  std::string execute(const std::string& sql);

  std::int64_t number(const std::string& sql) { return std::stoll(execute(sql)); }

  void load_extension(const std::filesystem::path& path);

 private:
  friend class Statement;

  // Throws unless `code` is SQLITE_OK.
  void check(int code, std::string_view doing) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

// It must not outlive its connection.
class Statement {
 public:
  Statement(Connection& connection, const std::string& sql);

  // Runs it to its end, with `values` as its parameters. Bytes are bound as a blob. Returns a
  // digest of the rows, which depends on their order.
  template <class... Values>
  std::uint64_t run(const Values&... values) {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return digest_rows();
  }

 private:
  void bind(int index, std::uint64_t number);
  void bind(int index, std::span<const char> bytes);
  std::uint64_t digest_rows();

  Connection& connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_{nullptr, sqlite3_finalize};
};

}  // namespace peers::sqlite
