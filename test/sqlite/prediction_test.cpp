// What the VFS reads ahead, and that damage spoils nothing else.
#include <random>

#include "sqlite/prediction/predictor.hpp"
#include "sqlite/sql.hpp"

namespace pageio::test {
namespace {

// The tables are filled in turns, so that no tree's pages are consecutive. Rowids have from 1 to 8
// bytes, and either sign.
class SqlitePrediction : public WithSqlite {
 protected:
  SqlitePrediction() {
    const Sql db = stock();
    db("PRAGMA page_size=1024; PRAGMA synchronous=OFF; BEGIN; CREATE TABLE t(id INTEGER PRIMARY "
       "KEY, k, v);"
       "CREATE INDEX i ON t(k); CREATE TABLE blobs(v)");
    for (int turn = 0; turn < 200; ++turn) {
      db("INSERT INTO t SELECT m * m * m * 997, abs(m * 7919 + 5) * 31 % 20011,"
         "printf('%.200c', 'x') FROM (SELECT n + " +
         std::to_string((turn - 100) * 100) + " AS m FROM " + numbers(100) + ")");
      db("INSERT INTO blobs VALUES (printf('%.*c', " + std::to_string(3000 + (turn * 37 % 4000)) +
         ", 'y'))");
    }
    db("COMMIT");
  }

  // Runs the query on a cold pool, and checks that it reads at least so many pages. Nothing is
  // predicted for reads that the page cache serves, so these are direct.
  [[nodiscard]] Sql after(const std::string& query, int least_pages) const {
    const std::string expected = stock()(query);
    Sql db = pooled("&method=sync&direct=1");
    EXPECT_EQ(db(query), expected);
    EXPECT_GE(db.count_of("misses") + db.count_of("look_ahead_used"), least_pages) << expected;
    return db;
  }
};

TEST_F(SqlitePrediction, NineInTenPagesOfAScanOrARangeAreReadAhead) {
  for (const std::string order : {"ASC", "DESC"}) {
    for (const std::string& rows : {"t ORDER BY id " + order, "blobs ORDER BY rowid " + order,
                                    "t WHERE k BETWEEN 1000 AND 3000 ORDER BY k " + order}) {
      const Sql db = after("SELECT sum(length(v)) FROM (SELECT v FROM " + rows + " LIMIT -1)", 800);
      EXPECT_LT(9 * db.count_of("misses"), db.count_of("look_ahead_used")) << rows;
    }
  }
  EXPECT_LT(after("SELECT sum(k) FROM t INDEXED BY i", 200).count_of("misses"), 12);
}

TEST_F(SqlitePrediction, ACopyOfTheWholeFileIsReadAhead) {
  const Sql db = pooled("&method=sync&direct=1");
  const Sql copy(":memory:");
  sqlite3_backup* backup = sqlite3_backup_init(copy.get(), "main", db.get(), "main");
  EXPECT_EQ(sqlite3_backup_step(backup, -1), SQLITE_DONE);
  sqlite3_backup_finish(backup);
  EXPECT_LT(9 * db.count_of("misses"), db.count_of("look_ahead_used"));
}

TEST_F(SqlitePrediction, ShortQueriesAndLookUpsWasteLittle) {
  const auto pages_read = [](const Sql& db) {
    return db.count_of("misses") + db.count_of("look_ahead_used");
  };
  // Only `worker` carries out reads for which nobody comes.
  for (const char* query : {"SELECT length(v) FROM t WHERE k > 5000 LIMIT 20",
                            "SELECT length(v) FROM t WHERE id > 0 LIMIT 40"}) {
    const int needed = pages_read(after(query, 10));
    const Sql db = pooled("&method=worker&direct=1");
    db(query);
    EXPECT_LE(db.count_of("bytes_read") / 1024, 4 * needed) << query;
  }
  EXPECT_EQ(after("SELECT length(v) FROM t WHERE k IN (5, 3000, 9000, 12000, 17000)", 10)
                .count_of("look_ahead_used"),
            0);
}

// A database in memory, in which every page is absent.
struct Image final : pageio_sqlite::PageSource {
  // It gives a copy, so that a sanitizer sees a use past the end, or after the next call.
  pageio_sqlite::Bytes look(pageio_sqlite::PageNumber page) override {
    ++looks;
    if (page == 0 || page > bytes.size() / 1024) return {};
    const auto first = bytes.begin() + (std::ptrdiff_t{page - 1} * 1024);
    held = std::vector<std::uint8_t>(first, first + 1024);
    return held;
  }
  std::size_t prefetch(std::span<const pageio_sqlite::PageNumber> pages) override {
    held = std::vector<std::uint8_t>();
    prefetched.insert(prefetched.end(), pages.begin(), pages.end());
    return pages.size();
  }

  std::string bytes;
  std::vector<std::uint8_t> held;
  std::deque<pageio_sqlite::PageNumber> prefetched;
  std::size_t looks = 0;
};

// The reader goes through neighbours, and then follows whatever is guessed, so that runs grow long.
TEST_F(SqlitePrediction, OnADamagedDatabaseEachReadTakesBoundedWork) {
  const std::string whole = read_text(path);
  const auto pages = static_cast<std::uint32_t>(whole.size() / 1024);
  std::size_t followed = 0;
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    std::mt19937 random(seed);
    Image image;
    image.bytes = whole;
    for (std::uint32_t i = 0; i < seed * seed * 200; ++i) {
      const std::size_t within = random() % (i % 2 == 0 ? 24 : 1024);
      image.bytes[(random() % pages * 1024) + within] =
          static_cast<char>(random() % (i % 3 == 0 ? 256 : 16));
    }
    pageio_sqlite::Predictor predictor(image, /*max_window_pages=*/128);
    for (std::uint32_t step = 0, page = 1; step < 2000; ++step) {
      if (step % 100 == 0) image.prefetched.clear();
      page = random() % 50 == 0 ? static_cast<std::uint32_t>(random() % pages) : page + 1;
      if (step > 300 && !image.prefetched.empty()) {
        page = image.prefetched.front();
        image.prefetched.pop_front();
        ++followed;
      }
      image.looks = 0;
      predictor.before_read(page, /*is_in_pool=*/false);
      const pageio_sqlite::Bytes read = image.look(page);
      predictor.after_read(page, std::vector(read.begin(), read.end()));
      ASSERT_LT(image.looks, 2000U) << seed;
    }
  }
  EXPECT_GT(followed, 5000U);
}

TEST_F(SqlitePrediction, ADamagedDatabaseGivesWhatItDoesUnderTheStockVfs) {
  const std::array<std::string, 3> queries{"SELECT sum(length(v)) FROM t",
                                           "SELECT sum(length(v)) FROM blobs",
                                           "SELECT sum(length(v)) FROM t WHERE k < 2000"};
  std::mt19937 random(1);
  for (int round = 0; round < 12; ++round) {
    for (int i = 0; i < 20; ++i) {
      flip_bit(path, ((1 + (random() % ((file_size(path) / 1024) - 1))) * 1024) + (random() % 32));
    }
    for (const std::string& query : queries) (void)after(query, 1);
  }
}

}  // namespace
}  // namespace pageio::test
