#include "peers/sqlite/databases.hpp"

#include <fmt/format.h>

#include "aiobench/base/logger.hpp"
#include "peers/sqlite/connection.hpp"

namespace peers::sqlite {
namespace {

namespace fs = std::filesystem;

// It is in the files' names. Raise it with any change to their contents, so that kept ones are not
// mistaken for new.
constexpr int contents_version = 1;

constexpr std::size_t noise_bytes = std::size_t{1} << 16;
constexpr std::uint64_t orders_for_each_document = 120;
constexpr std::uint64_t documents_between_purges = 100;
constexpr std::uint64_t documents_in_a_purge = 10;
constexpr std::uint64_t page_bytes = 4096;

// A purge deletes a tenth as many rows as were added since the last: documents and runs of events,
// whose pages all three tables then reuse, and scattered orders, which leave holes.
void grow_aged(const fs::path& path, std::uint64_t bytes) {
  Connection database(path);
  database.execute(fmt::format(R"(
      PRAGMA page_size = {}; PRAGMA journal_mode = OFF; PRAGMA cache_size = -{};
      CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount INTEGER, note BLOB);
      CREATE TABLE events(id INTEGER PRIMARY KEY, key INTEGER, payload BLOB);
      CREATE TABLE documents(id INTEGER PRIMARY KEY, body BLOB);
      CREATE INDEX orders_by_customer ON orders(customer);
      CREATE INDEX events_by_key ON events(key);
      BEGIN)",
                               page_bytes, bytes / 4 / 1024));
  Statement add_order(database, "INSERT INTO orders VALUES(?, ?, ?, ?)");
  Statement add_event(database, "INSERT INTO events VALUES(?, ?, ?)");
  Statement add_document(database, "INSERT INTO documents VALUES(?, ?)");
  Statement delete_order(database, "DELETE FROM orders WHERE id = ?");
  Statement delete_events(database, "DELETE FROM events WHERE id >= ?1 AND id < ?1 + ?2");
  Statement delete_document(database, "DELETE FROM documents WHERE id = ?");
  Values values(1);
  std::uint64_t rows = 0;
  std::uint64_t documents = 0;
  while (static_cast<std::uint64_t>(database.number("PRAGMA page_count")) * page_bytes < bytes) {
    for (std::uint64_t n = 0; n < orders_for_each_document; ++n) {
      // One draw to a statement, because compilers evaluate arguments in different orders.
      const std::uint64_t customer = values.key();
      const std::uint64_t amount = values.below(100'000);
      const std::uint64_t key = values.key();
      add_order.run(++rows, customer, amount, values.note());
      add_event.run(rows, key, values.payload());
    }
    add_document.run(++documents, values.body());
    if (documents % documents_between_purges != 0) continue;
    for (std::uint64_t purged = 0; purged < documents_in_a_purge; ++purged) {
      delete_document.run(values.below(documents));
      delete_events.run(values.below(rows), orders_for_each_document);
      for (std::uint64_t n = 0; n < orders_for_each_document; ++n) {
        delete_order.run(values.below(rows));
      }
    }
  }
  database.execute("COMMIT");
}

void vacuum_into(const fs::path& aged, const fs::path& fresh) {
  Connection database(aged);
  const std::string name = fs::absolute(fresh);
  Statement(database, "VACUUM INTO CAST(? AS TEXT)").run(std::span(name));
}

// By way of another name, so that a run that is cut short leaves nothing that looks whole.
template <class Make>
Database provide(const fs::path& folder, std::string_view name, std::uint64_t bytes, Make make) {
  const fs::path path = folder / fmt::format("{}-{}-v{}.db", name, bytes, contents_version);
  if (!fs::exists(path)) {
    const aiobench::Logger logger;
    logger.progress(fmt::format("making the {} database", name));
    const fs::path partial = path.string() + ".partial";
    fs::remove(partial);
    make(partial);
    fs::rename(partial, path);
  }
  const std::int64_t last_order = Connection(path).number("SELECT max(id) FROM orders");
  return {std::string(name), path, static_cast<std::uint64_t>(last_order)};
}

}  // namespace

std::vector<Database> provide_databases(const fs::path& folder, std::uint64_t bytes) {
  const Database aged = provide(folder, database_names[0], bytes,
                                [&](const fs::path& path) { grow_aged(path, bytes); });
  return {aged, provide(folder, database_names[1], bytes,
                        [&](const fs::path& path) { vacuum_into(aged.path, path); })};
}

Values::Values(std::uint64_t seed) : RandomSequence(seed), noise_(noise_bytes) {
  for (char& byte : noise_) byte = static_cast<char>(bits());
}

std::span<const char> Values::bytes(std::size_t least, std::size_t most) {
  const std::size_t size = least + below(most - least + 1);
  return std::span(noise_).subspan(below(noise_bytes - size), size);
}

}  // namespace peers::sqlite
