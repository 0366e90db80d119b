// The VFS leaves the files that stock SQLite would.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "sqlite/sql.hpp"

namespace pageio::test {
namespace {

class SqliteFiles : public WithSqlite {};

class SqliteSettings
    : public WithSqlite,
      public testing::WithParamInterface<std::tuple<std::string, bool, std::string>> {
 protected:
  void SetUp() override {
    const auto& [method, direct, journal] = GetParam();
    parameters = "&pool=1MiB&method=" + method + (direct ? "&direct=1" : "");
    ASSERT_EQ(stock()("PRAGMA journal_mode=" + journal +
                      "; CREATE TABLE t(id INTEGER PRIMARY KEY, k, v); CREATE INDEX i ON t(k)"),
              journal);
    if (method == "io_uring" && !all_features_are_required() &&
        !BufferPool::open({.io = {.method = Method::io_uring}}))
      GTEST_SKIP();
  }

  std::string parameters;
};

INSTANTIATE_TEST_SUITE_P(On, SqliteSettings,
                         testing::Combine(testing::Values("sync", "worker", "io_uring"),
                                          testing::Bool(), testing::Values("delete", "wal")),
                         [](const auto& each) {
                           return std::get<0>(each.param) +
                                  (std::get<1>(each.param) ? "_direct_" : "_") +
                                  std::get<2>(each.param);
                         });

std::string random_statement(std::mt19937& random) {
  const auto number = [&](unsigned end) { return std::to_string(random() % end); };
  const std::string range = " WHERE k BETWEEN " + number(500) + " AND 400 + " + number(600);
  switch (random() % 12) {
    case 0: return "DELETE FROM t" + range + " AND id % 3 = 0";
    case 1: return "UPDATE t SET v = v || 'u'" + range;
    case 2: return "BEGIN; UPDATE t SET k = k + 1, v = v || v; ROLLBACK";
    case 3:
      return "BEGIN; SAVEPOINT s; INSERT INTO t SELECT null, k, v FROM t; ROLLBACK TO s; COMMIT";
    case 4: return random() % 2 == 0 ? "VACUUM" : "PRAGMA wal_checkpoint; SELECT 1";
    case 5:
    case 6: return "SELECT count(*), sum(length(v) * id) FROM t" + range;
    default:
      return "INSERT INTO t SELECT null, n * " + number(97) + " % 1000, printf('%.*c', n * n % " +
             number(9000) + " + 1, 'x') FROM " + numbers(80);
  }
}

TEST_P(SqliteSettings, RandomWorkOnTwoConnectionsGivesWhatItDoesInMemory) {
  const Sql model(":memory:");
  model("CREATE TABLE t(id INTEGER PRIMARY KEY, k, v); CREATE INDEX i ON t(k)");
  {
    const std::array connections{pooled(parameters), pooled()};
    for (const Sql& each : connections) each("PRAGMA cache_size=10; PRAGMA synchronous=OFF");
    std::mt19937 random(1);
    for (int step = 0; step < 60; ++step) {
      const std::string statement = random_statement(random);
      const std::string result = connections.at(random() % 2)(statement);
      if (!statement.starts_with("PRAGMA")) {
        ASSERT_EQ(result, model(statement)) << statement;
      }
    }
    EXPECT_EQ(connections[1].stat("method"), std::get<0>(GetParam()));
    EXPECT_GT(connections[1].count_of("bytes_written"), 2 << 20);
    EXPECT_GT(connections[1].count_of("pool_reads"), 1000);
    if (std::get<1>(GetParam())) {  // A buffered sweep may be left to the kernel's read-ahead.
      EXPECT_GT(connections[1].count_of("pool_reads"), 20 * connections[1].count_of("stock_reads"));
    }
  }
  EXPECT_EQ(stock()("PRAGMA integrity_check"), "ok");
  EXPECT_TRUE(stock()("SELECT * FROM t") == model("SELECT * FROM t"));
}

// The log is checkpointed and reused after every few commits. The last transaction outgrows both
// caches.
TEST_P(SqliteSettings, ACommitSurvivesSigkillAndAnOpenTransactionLeavesNothing) {
  if (sanitized && std::get<0>(GetParam()) == "worker")
    GTEST_SKIP() << "ThreadSanitizer refuses threads after a fork";
  int rows = 0;
  for (const std::string synchronous : {"OFF", "NORMAL", "FULL"}) {
    for (const bool is_in_transaction : {false, true}) {
      const pid_t child = ::fork();
      if (child == 0) {
        const Sql db = pooled(parameters);
        db("PRAGMA cache_size=10; PRAGMA wal_autocheckpoint=20; PRAGMA synchronous=" + synchronous);
        for (int i = 0; i < 7; ++i)
          db("INSERT INTO t SELECT null, n, zeroblob(3000) FROM " + numbers(10));
        if (is_in_transaction)
          db("BEGIN; DELETE FROM t; INSERT INTO t SELECT n, n, zeroblob(3000) FROM " +
             numbers(900));
        (void)std::raise(SIGKILL);
      }
      ASSERT_EQ(::waitpid(child, nullptr, 0), child);
      rows += 70;
      const Sql after = synchronous == "NORMAL" ? pooled(parameters) : stock();
      ASSERT_EQ(after("SELECT count(*) FROM t; PRAGMA integrity_check"),
                std::to_string(rows) + " ok");
    }
  }
}

TEST_P(SqliteSettings, AFileThatCannotGrowLosesNoCommit) {
  ASSERT_NE(std::signal(SIGXFSZ, SIG_IGN), SIG_ERR);
  int rows = 0;
  {
    const Sql db = pooled(parameters);
    db("PRAGMA cache_size=10; PRAGMA wal_autocheckpoint=20; PRAGMA synchronous=OFF");
    const std::string insert = "INSERT INTO t SELECT null, n, zeroblob(3000) FROM " + numbers(10);
    const SoftLimit limit(RLIMIT_FSIZE, 1 << 20);
    while (db(insert).empty()) rows += 10;
    EXPECT_EQ(db("SELECT count(*) FROM t"), std::to_string(rows));
  }
  EXPECT_GT(rows, 200);
  EXPECT_EQ(stock()("SELECT count(*) FROM t; PRAGMA integrity_check"),
            std::to_string(rows) + " ok");
}

TEST_F(SqliteFiles, ThePoolFollowsEachChangeOfThePageSize) {
  const Sql db = pooled("&method=sync");
  const Sql other = pooled();
  db("CREATE TABLE t(v); INSERT INTO t SELECT printf('%.*c', n, 'x') FROM " + numbers(900));
  for (const int bytes : {65536, 512, 1024, 8192, 512, 4096}) {
    const std::string size = std::to_string(bytes);
    ASSERT_EQ(db("PRAGMA page_size=" + size + "; VACUUM; UPDATE t SET v = upper(v)"), "");
    EXPECT_EQ(other("SELECT sum(length(v)) FROM t; PRAGMA page_size; PRAGMA integrity_check"),
              "405450 " + size + " ok");
    const int before = other.count_of("pool_reads");
    other("PRAGMA shrink_memory; SELECT sum(length(v)) FROM t");
    EXPECT_EQ(other.count_of("pool_reads") == before, bytes == 512);
    EXPECT_EQ(db("PRAGMA page_count"),
              std::to_string(file_size(path) / static_cast<unsigned>(bytes)));
  }
}

TEST_F(SqliteFiles, AFileThatIsNoDatabaseIsLeftAlone) {
  write_text(path, std::string(8192, 'x'));
  EXPECT_EQ(pooled()("CREATE TABLE t(v)"), "file is not a database");
  EXPECT_EQ(read_text(path), std::string(8192, 'x'));
}

TEST_F(SqliteFiles, SizesAreTakenAsPeopleWriteThem) {
  stock()("CREATE TABLE t(v)");
  std::mt19937 random(1);
  const std::vector<std::pair<const char*, int>> units{
      {"", 0}, {"B", 0}, {"k", 10}, {"KiB", 10}, {"kB", 10}, {"M", 20}, {"Mi", 20}, {"%20mb", 20}};
  for (int round = 0; round < 30; ++round) {
    const auto [unit, shift] = units.at(random() % units.size());
    const std::uint64_t bytes = (1 + (random() % 8)) << 20;
    EXPECT_EQ(
        pooled("&method=SYNC&pool=" + std::to_string(bytes >> shift) + unit).stat("pool_bytes"),
        std::to_string(bytes));
  }
}

TEST_F(SqliteFiles, ABadParameterIsNamedAndCreatesNothing) {
  for (const std::string bad : {"pool=64", "pool=", "pool=-1M", "pool=1.5G", "pool=4x",
                                "pool=99999999999T", "method=aio", "direct=maybe"}) {
    EXPECT_THAT([&] { (void)pooled("&" + bad); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr(bad + " is not valid: use")));
    EXPECT_THAT(last_logged, HasSubstr(bad + " is not valid: use"));
    EXPECT_THAT(Sql(":memory:")("ATTACH 'file:" + path.string() + "?vfs=pageio&" + bad + "' AS a"),
                HasSubstr("unable to open"));
    EXPECT_FALSE(exists(path));
  }
  stock()("CREATE TABLE t(v)");
  EXPECT_THROW((void)pooled("&pool=4T"), std::runtime_error);
  EXPECT_EQ(stock()("SELECT count(*) FROM t"), "0");
}

TEST_F(SqliteFiles, ItLoadsInTheShellAndInPythonAndIsNotTheDefault) {
  if (sanitized) GTEST_SKIP() << "they cannot load what a sanitizer has built";
  const Exit from_shell = shell(
      "sqlite3 :memory: '.load " EXTENSION
      "' '.open plain.db' .vfsname "
      "'.open file:test.db?vfs=pageio' .vfsname 'CREATE TABLE t(v); INSERT INTO t VALUES (42)'");
  EXPECT_EQ(from_shell.out + from_shell.err, "unix\npageio\n");
  const Exit from_python =
      shell("/usr/bin/python3 " PROJECT_ROOT "/docs/examples/sqlite.py " EXTENSION " test.db");
  EXPECT_THAT(from_python.out + from_python.err,
              testing::StartsWith("1 tables\n{\"method\":\"worker\""));
}

}  // namespace
}  // namespace pageio::test
