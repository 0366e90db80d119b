// Who may use a database while the VFS has it, and after.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "sqlite/sql.hpp"

namespace pageio::test {
namespace {

// The parameter is the journal mode.
class SqliteOwnership : public WithSqlite, public testing::WithParamInterface<std::string> {
 protected:
  SqliteOwnership() {
    stock()("PRAGMA journal_mode=" + GetParam() + "; CREATE TABLE t(v); INSERT INTO t VALUES (1)");
  }

  const std::string sum = "SELECT sum(v) FROM t";
};

INSTANTIATE_TEST_SUITE_P(In, SqliteOwnership, testing::Values("delete", "wal"),
                         [](const auto& each) { return each.param; });

TEST_P(SqliteOwnership, OthersAreKeptOutUntilTheLastConnectionCloses) {
  const Holdings before = holdings();
  Sql first = pooled();
  create_symlink(path, dir / "link.db");
  Sql second("file:" + (dir / "link.db").string() + "?vfs=pageio");
  EXPECT_EQ(in_other_process(sum), "1\n");
  EXPECT_EQ(first("INSERT INTO t VALUES (2)"), "");
  EXPECT_THAT(in_other_process(sum), HasSubstr(locked));
  first = {};
  EXPECT_EQ(stock()(sum), locked);  // Closing that one must not drop our locks either.
  EXPECT_THAT(in_other_process("INSERT INTO t VALUES (100)"), HasSubstr(locked));
  EXPECT_EQ(second(sum), "3");
  second = {};
  EXPECT_EQ(in_other_process("INSERT INTO t VALUES (4)"), "");
  EXPECT_EQ(pooled()(sum), "7");
  EXPECT_EQ(holdings(), before);
}

TEST_P(SqliteOwnership, AConnectionThatLeavesWalModeSeesTheCommitsOfOthers) {
  pooled()("PRAGMA journal_mode=wal");
  const Sql leaving = pooled();
  ASSERT_EQ(leaving(sum), "1");
  ASSERT_EQ(pooled()("INSERT INTO t VALUES (2)"), "");
  ASSERT_EQ(leaving("PRAGMA journal_mode=delete"), "delete");
  EXPECT_EQ(leaving("INSERT INTO t VALUES (4); " + sum), "7");
}

TEST_P(SqliteOwnership, ItIsOwnedUnderANewNameWhileAConnectionHasTheOld) {
  rename(path, dir / "old.db");
  const Sql idle("file:" + (dir / "old.db").string() + "?vfs=pageio&mode=ro");
  rename(dir / "old.db", path);
  const Sql renamed = pooled();
  EXPECT_EQ(renamed(sum), "1");
  EXPECT_THAT(in_other_process(sum), HasSubstr(locked));
}

TEST_P(SqliteOwnership, ARefusedOpenLeavesAStockConnectionItsLocks) {
  const Holdings before = holdings();
  Sql writer = stock();
  ASSERT_EQ(writer("BEGIN IMMEDIATE; INSERT INTO t VALUES (2)"), "");
  EXPECT_EQ(pooled()(sum), locked);
  const Holdings after_one = holdings();
  for (int i = 0; i < 5; ++i) EXPECT_EQ(pooled()(sum), locked);
  EXPECT_EQ(holdings(), after_one);
  EXPECT_THAT(in_other_process("PRAGMA locking_mode=EXCLUSIVE; INSERT INTO t VALUES (100)"),
              HasSubstr(locked));

  Sql waiting = pooled("&pool=1MiB");
  EXPECT_EQ(waiting(sum), locked);
  EXPECT_EQ(writer("COMMIT"), "");
  writer = {};
  EXPECT_EQ(waiting(sum), "3");
  EXPECT_GT(waiting.count_of("pool_reads"), 0);
  waiting = {};
  EXPECT_EQ(holdings(), before);
}

TEST_P(SqliteOwnership, AReadOnlyConnectionWritesNothing) {
  Sql writer = pooled();
  writer("INSERT INTO t VALUES (2)");
  Sql reader = pooled("&mode=ro");
  EXPECT_EQ(reader(sum), "3");
  writer = {};
  const std::string before = read_text(path);
  reader = {};
  EXPECT_TRUE(read_text(path) == before);
  EXPECT_EQ(stock()(sum), "3");
}

TEST_P(SqliteOwnership, AReadOnlyConnectionOwnsNothingAndSeesOthersChanges) {
  const Sql reader = pooled("&mode=ro&method=sync");
  EXPECT_EQ(reader(sum), "1");
  EXPECT_EQ(in_other_process("INSERT INTO t VALUES (2); PRAGMA wal_checkpoint").find("rror"),
            std::string::npos);
  EXPECT_EQ(reader(sum), "3");
  EXPECT_EQ(reader.count_of("pool_reads"), 0);
  const Sql writer = pooled();
  EXPECT_EQ(writer("INSERT INTO t VALUES (4)"), "");
  EXPECT_EQ(reader(sum), "7");
}

// Closing any descriptor of the file makes the kernel forget the stock connection's lock.
TEST_P(SqliteOwnership, AStockConnectionThatHasLostItsLockStillKeepsItOut) {
  const Sql other = stock();
  other("BEGIN; SELECT * FROM t");
  (void)read_text(path);
  EXPECT_EQ(pooled()("INSERT INTO t VALUES (2)"), locked);
  EXPECT_EQ(other("INSERT INTO t VALUES (4); COMMIT;" + sum), "5");
}

TEST_F(WithSqlite, WithNolockItLeavesTheJournalOfAnotherProcessAlone) {
  const Sql writer = stock();
  writer("CREATE TABLE t(v); PRAGMA synchronous=OFF; BEGIN; INSERT INTO t VALUES (1)");
  if (sanitized) GTEST_SKIP() << "the shell cannot load what a sanitizer has built";
  const Exit reader = shell("sqlite3 :memory: '.load " EXTENSION
                            "' '.open file:test.db?vfs=pageio&nolock=1' 'SELECT count(*) FROM t'");
  EXPECT_EQ(reader.out + reader.err, "0\n");
  EXPECT_TRUE(exists(dir / "test.db-journal"));
}

TEST_F(WithSqlite, NoDescriptorOfADatabaseTakesThePlaceOfAStandardStream) {
  stock()("CREATE TABLE t(v)");
  in_own_process([&] {
    const Sql db = pooled("&method=sync");
    ::close(STDIN_FILENO);
    EXPECT_EQ(db("INSERT INTO t VALUES (1)"), "");
    EXPECT_EQ(std::filesystem::read_symlink("/proc/self/fd/0"), "/dev/null");
  });
}

TEST_P(SqliteOwnership, ItsConnectionsLockEachOtherAsStockOnesDo) {
  const auto transcript = [&](const std::array<Sql, 3>& connections) {
    std::mt19937 random(1);
    const std::array<std::string, 9> statements{"BEGIN",
                                                "BEGIN IMMEDIATE",
                                                "BEGIN EXCLUSIVE",
                                                "COMMIT",
                                                "COMMIT",
                                                "ROLLBACK",
                                                sum,
                                                "UPDATE t SET v = v + 1",
                                                "PRAGMA wal_checkpoint(RESTART)"};
    std::vector<std::string> results;
    for (const Sql& each : connections) each("PRAGMA synchronous=OFF");
    while (results.size() < 2000) {
      const Sql& connection = connections.at(random() % connections.size());
      results.push_back(connection(statements.at(random() % statements.size())));
    }
    return results;
  };
  copy_file(path, dir / "start.db");
  const std::vector<std::string> expected = transcript({stock(), stock(), stock()});
  rename(dir / "start.db", path);
  EXPECT_EQ(transcript({pooled(), pooled(), pooled()}), expected);
}

TEST_P(SqliteOwnership, ThreadsThatOpenWriteAndCloseLoseNoUpdate) {
#ifdef __SANITIZE_THREAD__
  if (GetParam() == "wal") GTEST_SKIP() << "SQLite reads the log's index without a lock, by design";
#endif
  stock()("CREATE TABLE pad(v); INSERT INTO pad SELECT zeroblob(2000) FROM " + numbers(900));
  on_threads(4, [&](std::size_t /*thread*/) {
    for (int round = 0; round < 8; ++round) {
      const Sql db = pooled("&pool=1MiB");
      sqlite3_busy_timeout(db.get(), 30'000);
      db("PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=5");
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(
            db("BEGIN IMMEDIATE; UPDATE t SET v = v + 1; COMMIT; SELECT sum(length(v)) FROM pad"),
            "1800000");
      }
    }
  });
  EXPECT_EQ(stock()(sum + "; PRAGMA integrity_check"), "97 ok");
}

TEST_P(SqliteOwnership, AForkedChildNeitherUsesNorProlongsIt) {
  Sql db = pooled("&method=sync");
  db("INSERT INTO t VALUES (2)");
  const pid_t child = ::fork();
  if (child == 0) {
    const bool is_refused =
        db("INSERT INTO t VALUES (100)") == "disk I/O error" && pooled()(sum) == locked;
    (void)std::raise(SIGSTOP);
    db = {};
    ::_exit(is_refused && pooled("&method=sync")(sum) == "7" ? 0 : 1);
  }
  int status = 0;
  ::waitpid(child, &status, WUNTRACED);
  db = {};
  EXPECT_EQ(stock()("INSERT INTO t VALUES (4)"), "");
  ::kill(child, SIGCONT);
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(WithSqlite, ADatabaseThatCannotBeWrittenIsNotOwned) {
  in_own_process([&] {
    stock()("CREATE TABLE t(v); INSERT INTO t VALUES (1)");
    permissions(dir.path(), std::filesystem::perms(0755));
    permissions(path, std::filesystem::perms(0444));
    become_unprivileged();
    const Sql db = pooled();
    EXPECT_EQ(db("SELECT v FROM t"), "1");
    EXPECT_EQ(stock()("SELECT v FROM t"), "1");
  });
}

}  // namespace
}  // namespace pageio::test
