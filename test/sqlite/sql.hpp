// SQLite's own library, with the extension loaded into it.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>

#include "support/shell.hpp"

namespace pageio::test {

class Sql {
 public:
  Sql() = default;
  explicit Sql(const std::string& uri) {
    sqlite3* db = nullptr;
    const int code = sqlite3_open_v2(
        uri.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, nullptr);
    db_.reset(db);
    if (code != SQLITE_OK) throw std::runtime_error(uri + ": " + sqlite3_errmsg(db));
  }

  // The values of all rows with spaces between them, or else the error's message.
  std::string operator()(const std::string& statements) const {
    std::string values;
    const auto add_row = [](void* text, int count, char** row, char** /*names*/) {
      for (const char* value : std::span(row, static_cast<std::size_t>(count))) {
        auto& all = *static_cast<std::string*>(text);
        all += (all.empty() ? "" : " ") + std::string(value != nullptr ? value : "null");
      }
      return 0;
    };
    const int code = sqlite3_exec(get(), statements.c_str(), add_row, &values, nullptr);
    return code == SQLITE_OK ? values : sqlite3_errmsg(get());
  }

  // A field of PRAGMA pageio_stats.
  [[nodiscard]] std::string stat(const std::string& key) const {
    return Sql(":memory:")("SELECT json_extract('" + (*this)("PRAGMA pageio_stats") + "', '$." +
                           key + "')");
  }
  [[nodiscard]] int count_of(const std::string& key) const { return std::stoi(stat(key)); }
  [[nodiscard]] sqlite3* get() const { return db_.get(); }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> db_{nullptr, sqlite3_close};
};

// A table of the numbers from 1, in a column n.
inline std::string numbers(int count) {
  return "(WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < " +
         std::to_string(count) + ") SELECT n FROM up)";
}

class WithSqlite : public Shell {
 protected:
  static constexpr const char* locked = "database is locked";

  WithSqlite() {
    sqlite3_config(
        SQLITE_CONFIG_LOG, +[](void*, int, const char* message) { last_logged = message; },
        nullptr);
    const Sql loader(":memory:");
    sqlite3_enable_load_extension(loader.get(), 1);
    EXPECT_EQ(sqlite3_load_extension(loader.get(), EXTENSION, nullptr, nullptr), SQLITE_OK);
  }

  [[nodiscard]] Sql pooled(const std::string& parameters = "") const {
    return Sql("file:" + path.string() + "?vfs=pageio" + parameters);
  }
  [[nodiscard]] Sql stock() const { return Sql(path); }

  // What Debian's sqlite3 prints, in a process of its own.
  [[nodiscard]] std::string in_other_process(const std::string& statements) const {
    const Exit exit = shell("sqlite3 test.db '" + statements + "'");
    return exit.out + exit.err;
  }

  static inline thread_local std::string last_logged;
  std::filesystem::path path = dir / "test.db";
};

}  // namespace pageio::test
