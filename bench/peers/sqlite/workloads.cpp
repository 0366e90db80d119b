#include "peers/sqlite/workloads.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/page_cache.hpp"
#include "peers/sqlite/stopwatch.hpp"

namespace peers::sqlite {
namespace {

using aiobench::PageCache;
using aiobench::random_bits;

// These are shares of the orders, so that a small database gives a short run. At the default size
// there are about 1,300,000.
constexpr std::uint64_t orders_for_each_row_of_a_range = 80;
constexpr std::uint64_t orders_for_each_short_query = 4000;
constexpr std::uint64_t orders_for_each_look_up = 12;
constexpr std::uint64_t orders_for_each_insert = 12;
constexpr std::uint64_t orders_for_each_synced_commit = 4000;
constexpr std::uint64_t orders_for_each_logged_commit = 400;

std::uint64_t one_in(std::uint64_t orders, const Turn& turn) {
  return std::max<std::uint64_t>(1, turn.database.last_order / orders);
}

// `work` returns its digest.
Outcome time_work(const Turn& turn, Connection& connection, std::uint64_t operations,
                  const std::function<std::uint64_t()>& work) {
  Outcome outcome{.operations = operations};
  outcome.cost = cost_with_workers([&] { outcome.digest = work(); });
  if (turn.contender.role != Role::stock && connection.execute("PRAGMA pageio_stats").empty())
    aiobench::fail("{}: the connection does not use pageio's VFS", turn.contender.name);
  return outcome;
}

Outcome time_cold(const Turn& turn, const std::string& sql, std::uint64_t operations,
                  const std::function<std::uint64_t(Statement&)>& work) {
  // On a virtual machine, the page cache is slow to fill memory that has not been used of late, and
  // the host may cache what the last contender read. Reading all of the file first gives each the
  // same start, and costs less than second_of_two would.
  const PageCache cache(turn.database.path);
  cache.load();
  cache.make_cold();
  Connection connection = turn.contender.open(turn.database.path);
  Statement query(connection, sql);
  Outcome outcome = time_work(turn, connection, operations, [&] { return work(query); });
  // Buffered reads stay in the page cache, with what the kernel read ahead. Direct ones do not.
  const auto file_bytes = static_cast<double>(std::filesystem::file_size(turn.database.path));
  outcome.bytes_read =
      std::max(pageio_statistic(connection, "bytes_read"),
               static_cast<std::uint64_t>(cache.resident_share().value_or(0) * file_bytes));
  return outcome;
}

Outcome time_cold(const Turn& turn, const std::string& sql, std::uint64_t operations) {
  return time_cold(turn, sql, operations, [](Statement& query) { return query.run(); });
}

Outcome read_index_range(const Turn& turn) {
  const std::uint64_t width = key_limit / orders_for_each_row_of_a_range;
  const std::uint64_t first = turn.seed % (key_limit - width);
  return time_cold(turn, "SELECT amount, note FROM orders WHERE customer BETWEEN ? AND ?",
                   one_in(orders_for_each_row_of_a_range, turn),
                   [&](Statement& query) { return query.run(first, first + width); });
}

Outcome scan_blobs(const Turn& turn) {
  const std::int64_t blobs = Connection(turn.database.path).number("SELECT max(id) FROM documents");
  return time_cold(turn, "SELECT body FROM documents", static_cast<std::uint64_t>(blobs));
}

Outcome scan_table(const Turn& turn) {
  return time_cold(turn, "SELECT sum(amount) FROM orders", turn.database.last_order);
}

Outcome read_short_ranges(const Turn& turn) {
  const std::uint64_t queries = one_in(orders_for_each_short_query, turn);
  return time_cold(turn,
                   "SELECT amount, note FROM orders WHERE customer >= ? ORDER BY customer LIMIT 20",
                   queries, [&](Statement& query) {
                     std::uint64_t digest = 0;
                     for (std::uint64_t n = 0; n < queries; ++n) {
                       digest += query.run(random_bits(turn.seed, n) % key_limit);
                     }
                     return digest;
                   });
}

Outcome check_quickly(const Turn& turn) {
  return time_cold(turn, "PRAGMA quick_check", turn.database.last_order);
}

// Runs `statement` on `count` random orders, the same ones for the same turn.
std::uint64_t on_random_orders(const Turn& turn, Statement& statement, std::uint64_t count) {
  aiobench::RandomSequence ids(turn.seed);
  std::uint64_t digest = 0;
  for (std::uint64_t n = 0; n < count; ++n) {
    digest += statement.run(1 + ids.below(turn.database.last_order));
  }
  return digest;
}

Outcome look_up_warm(const Turn& turn) {
  const std::filesystem::path& path = turn.database.path;
  PageCache(path).load();
  Connection connection = turn.contender.open(path, std::filesystem::file_size(path));
  connection.execute("BEGIN; SELECT sum(amount) FROM orders");
  Statement query(connection, "SELECT amount, note FROM orders WHERE id = ?");
  const std::uint64_t count = one_in(orders_for_each_look_up, turn);
  const auto look_up = [&] { return on_random_orders(turn, query, count); };
  look_up();  // A pool need not keep what a scan read.
  return time_work(turn, connection, count, look_up);
}

Outcome read_warm_range(const Turn& turn) {
  const std::filesystem::path& path = turn.database.path;
  PageCache(path).load();
  Connection connection = turn.contender.open(path, std::filesystem::file_size(path));
  Statement query(connection, "SELECT amount, note FROM orders WHERE customer BETWEEN ? AND ?");
  const std::uint64_t width = key_limit / orders_for_each_look_up;
  const std::uint64_t first = turn.seed % (key_limit - width);
  const auto read = [&] { return query.run(first, first + width); };
  read();
  return time_work(turn, connection, one_in(orders_for_each_look_up, turn), read);
}

// Each turn fills a new table, so all do the same work, and all extend the file.
Outcome insert_in_bulk(const Turn& turn) {
  const std::filesystem::path& path = turn.database.path;
  const std::string table = fmt::format("{}_{}", turn.contender.name, turn.seed);
  const std::uint64_t rows = one_in(orders_for_each_insert, turn);
  Outcome outcome;
  {
    Connection connection = turn.contender.open(path);
    connection.execute(fmt::format(R"(
        CREATE TABLE {0}(id INTEGER PRIMARY KEY, customer INTEGER, note BLOB);
        CREATE INDEX {0}_by_customer ON {0}(customer))",
                                   table));
    Statement insert(connection, fmt::format("INSERT INTO {} VALUES(NULL, ?, ?)", table));
    Values values(turn.seed);
    outcome = time_work(turn, connection, rows, [&] {
      connection.execute("BEGIN");
      for (std::uint64_t n = 0; n < rows; ++n) {
        const std::uint64_t customer = values.key();
        insert.run(customer, values.note());
      }
      connection.execute("COMMIT");
      return 0;
    });
  }
  Connection stock(path);
  outcome.digest = Statement(stock, "SELECT * FROM " + table + " ORDER BY customer, id").run();
  return outcome;
}

// Each transaction changes one order, which has been read before. The digest is of the change that
// stock SQLite then finds in the file.
Outcome commit_singly(const Turn& turn, std::string_view journal_mode, std::string_view synchronous,
                      std::uint64_t count) {
  const std::filesystem::path& path = turn.database.path;
  const auto total_under_stock = [&] {
    Connection stock(path);
    stock.execute(fmt::format("PRAGMA journal_mode = {}", journal_mode));
    aiobench::RandomSequence ids(turn.seed);
    std::int64_t total = 0;
    for (std::uint64_t n = 0; n < count; ++n) {
      total += stock.number(fmt::format("SELECT total(amount) FROM orders WHERE id = {}",
                                        1 + ids.below(turn.database.last_order)));
    }
    return total;
  };
  const std::int64_t before = total_under_stock();
  Outcome outcome;
  {
    Connection connection = turn.contender.open(path);
    connection.execute(fmt::format("PRAGMA synchronous = {}", synchronous));
    Statement query(connection, "SELECT amount FROM orders WHERE id = ?");
    on_random_orders(turn, query, count);
    Statement update(connection, "UPDATE orders SET amount = amount + 1 WHERE id = ?");
    outcome = time_work(turn, connection, count, [&] {
      on_random_orders(turn, update, count);
      connection.execute("PRAGMA wal_checkpoint");
      return 0;
    });
  }
  outcome.digest = static_cast<std::uint64_t>(total_under_stock() - before);
  return outcome;
}

Outcome commit_with_journal(const Turn& turn) {
  return commit_singly(turn, "DELETE", "FULL", one_in(orders_for_each_synced_commit, turn));
}

Outcome commit_with_wal(const Turn& turn) {
  return commit_singly(turn, "WAL", "NORMAL", one_in(orders_for_each_logged_commit, turn));
}

constexpr std::array all_workloads{
    Workload{"ranges", "a cold index range, with its table rows", read_index_range, 3.5},
    Workload{"blobs", "a cold scan of blobs of 12 to 28 KB", scan_blobs},
    Workload{"scans", "a cold table scan", scan_table},
    Workload{"limits", "cold index ranges with LIMIT 20", read_short_ranges},
    Workload{"lookups", "warm look-ups, with a pool that holds the table", look_up_warm, 1},
    Workload{"warm_ranges", "a warm index range, with a pool that holds the table", read_warm_range,
             1},
    Workload{.name = "inserts",
             .meaning = "a bulk insert into a table with an index",
             .run = insert_in_bulk,
             .writes = true},
    Workload{.name = "commits",
             .meaning = "one-row transactions, with a rollback journal and synchronous=FULL",
             .run = commit_with_journal,
             .writes = true},
    Workload{.name = "wal",
             .meaning = "one-row transactions, with WAL and synchronous=NORMAL",
             .run = commit_with_wal,
             .writes = true},
    Workload{.name = "quick_check",
             .meaning = "a cold PRAGMA quick_check",
             .run = check_quickly,
             .is_slow = true},
};

}  // namespace

std::span<const Workload> workloads() { return all_workloads; }

}  // namespace peers::sqlite
