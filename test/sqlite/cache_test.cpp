// The pool never hides what the file holds, and no database takes it from another.
#include "sqlite/sql.hpp"

namespace pageio::test {
namespace {

class SqliteCache : public WithSqlite {
 protected:
  static void fill(const Sql& db, int rows, char letter = 'a') {
    db("PRAGMA synchronous=OFF; CREATE TABLE t(v); INSERT INTO t SELECT printf('%.1900c', '" +
       std::string(1, letter) + "') FROM " + numbers(rows));
  }

  const std::string summary = "SELECT count(*), max(substr(v, 1, 1)) FROM t";
};

TEST_F(SqliteCache, ABackupThatIsCopiedOverAnIdleConnectionIsNoticed) {
  fill(stock(), 100);
  const Sql db = pooled("&method=sync");
  char letter = 'a';
  for (const int rows : {100, 300, 20}) {
    const std::filesystem::path backup = dir / ("backup" + std::to_string(rows));
    fill(Sql(backup), rows, ++letter);
    for (int i = 0; i < 3 * (letter - 'a'); ++i)
      Sql{backup}("PRAGMA synchronous=OFF; PRAGMA user_version=1");
    db(summary + "; UPDATE t SET v = upper(v) WHERE rowid = 1");
    write_text(path, read_text(backup));
    EXPECT_EQ(db(summary), std::to_string(rows) + ' ' + letter);
  }
  EXPECT_EQ(db("INSERT INTO t VALUES ('a'); PRAGMA integrity_check;" + summary), "ok 21 d");
  EXPECT_GT(db.count_of("pool_reads"), 200);
}

TEST_F(SqliteCache, ACacheFlushReachesTheFile) {
  fill(stock(), 100);
  const Sql db = pooled("&method=sync");
  db("BEGIN; UPDATE t SET v = printf('%.1900c', 'z')");
  ASSERT_EQ(sqlite3_db_cacheflush(db.get()), SQLITE_OK);
  EXPECT_GE(std::ranges::count(read_text(path), 'z'), 100 * 1900);
}

TEST_F(SqliteCache, ASmallDatabaseTakesOneMoreDescriptorAndNoPool) {
  fill(stock(), 1);
  const Holdings before = holdings();
  const Sql db = pooled();
  EXPECT_EQ(db(summary), "1 a");
  EXPECT_EQ(holdings().descriptors, before.descriptors + 2);
  EXPECT_EQ(holdings().shared_mappings, before.shared_mappings);
}

TEST_F(SqliteCache, ALargeOneJoinsAPoolAndIsReadInPlaceUnlessTheUserSaysNo) {
  fill(stock(), 6000);
  const auto copies_of_a_scan = [&](const Sql& db) {
    int copies = 0;
    int highest = 0;
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(db(summary), "6000 a");
      sqlite3_db_status(db.get(), SQLITE_DBSTATUS_CACHE_MISS, &copies, &highest, /*resets=*/1);
    }
    return copies;
  };
  const Sql db = pooled();
  EXPECT_LT(copies_of_a_scan(db), 20);
  EXPECT_GT(db.count_of("pool_reads"), 3000);
  db("PRAGMA mmap_size=0");
  EXPECT_GT(copies_of_a_scan(db), 2000);
  EXPECT_THAT(read_text("/proc/self/maps"), testing::Not(HasSubstr(path.string())));
}

TEST_F(SqliteCache, OpeningASharedCacheAgainChangesNothingAndWaitsForNobody) {
  const Sql first = pooled("&cache=shared");
  first("PRAGMA mmap_size=0; BEGIN EXCLUSIVE; CREATE TABLE t(v)");
  const Sql second = pooled("&cache=shared");
  EXPECT_EQ(first("COMMIT"), "");
  EXPECT_EQ(second("PRAGMA mmap_size"), "0");
}

TEST_F(SqliteCache, DatabasesShareAPoolUnlessTheyNameASizeAndAChildStartsItsOwn) {
  std::vector<Sql> tenants;
  const auto add_tenant = [&](const std::string& parameters) {
    const std::string name = dir / std::to_string(tenants.size());
    fill(Sql(name), 10);
    const Sql& db = tenants.emplace_back("file:" + name + "?vfs=pageio&method=sync" + parameters);
    return db(summary) == "10 a" && db.count_of("pool_reads") > 0;
  };
  ASSERT_TRUE(add_tenant(""));
  const std::size_t mappings = holdings().shared_mappings;
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(add_tenant(""));
  EXPECT_EQ(holdings().shared_mappings, mappings);
  EXPECT_TRUE(add_tenant("&pool=1MiB"));
  EXPECT_EQ(holdings().shared_mappings, mappings + 1);
  in_own_process([&] { EXPECT_TRUE(add_tenant("")); });
}

TEST_F(SqliteCache, OpenCursorsAndManyReadersStopNobody) {
  stock()("PRAGMA page_size=65536; VACUUM");
  fill(stock(), 1500);
  const Sql db = pooled("&pool=1MiB");
  std::vector<sqlite3_stmt*> cursors(40);
  for (std::size_t i = 0; i < cursors.size(); ++i) {
    const std::string query = "SELECT v FROM t WHERE rowid > " + std::to_string(i * 35);
    sqlite3_prepare_v2(db.get(), query.c_str(), -1, &cursors[i], nullptr);
    EXPECT_EQ(sqlite3_step(cursors[i]), SQLITE_ROW);
  }
  const Sql other = pooled();
  EXPECT_EQ(other(summary), "1500 a");
  EXPECT_LT(other.count_of("stock_reads"), 5);
  on_threads(24, [&](std::size_t /*thread*/) { EXPECT_EQ(pooled()(summary), "1500 a"); });
  for (sqlite3_stmt* cursor : cursors) EXPECT_EQ(sqlite3_finalize(cursor), SQLITE_OK);
}

TEST_F(SqliteCache, ALongScanIsReadInLargeRequests) {
  fill(stock(), 6000);
  const Sql db = pooled("&method=sync");
  EXPECT_EQ(db(summary), "6000 a");
  EXPECT_GT(db.count_of("look_ahead_used"), 2000);
  EXPECT_LT(db.count_of("reads"), 700);
}

}  // namespace
}  // namespace pageio::test
