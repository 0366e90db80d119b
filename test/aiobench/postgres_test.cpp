// Verifies a table that PostgreSQL wrote, and compares the verdicts with those of pg_checksums.
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <regex>
#include <set>
#include <sstream>

#include "aiobench/tool.hpp"
#include "checksum/checksum.hpp"

namespace pageio::test {
namespace {

namespace fs = std::filesystem;
constexpr std::size_t pg_page = 8192;

std::set<BlockNumber> blocks_named_in(const std::string& text, const std::string& file_name) {
  const std::regex naming(file_name + "\"?,? block ([0-9]+):");
  std::set<BlockNumber> blocks;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), naming);
       match != std::sregex_iterator(); ++match) {
    blocks.insert(std::stoull((*match)[1]));
  }
  return blocks;
}

std::string first_line_of(const Exit& run) { return run.out.substr(0, run.out.find('\n')); }

class Postgres : public Tool {
 protected:
  void SetUp() override {
    const Exit found = shell("ls -d /usr/lib/postgresql/*/bin/initdb || command -v initdb");
    if (found.status != 0) GTEST_SKIP() << "PostgreSQL's initdb is not installed";
    bin_ = fs::path(first_line_of(found)).parent_path();
    if (::geteuid() == 0) {
      as_user_ = "setpriv --reuid=nobody --regid=nogroup --clear-groups ";
      ASSERT_EQ(shell("chown nobody .").status, 0);
    }

    const Exit made = pg("initdb -D data --data-checksums --no-sync --auth=trust -U test");
    ASSERT_EQ(made.status, 0) << made.err;
    ASSERT_EQ(pg(start).status, 0);
    const Exit filled = fill("t", {"create table t as select i, repeat(md5(i::text), 12) "
                                   "from generate_series(1, 9000) i"});
    ASSERT_EQ(pg("pg_ctl -D data -w stop").status, 0);
    ASSERT_EQ(filled.status, 0) << filled.err;
    table = "data/" + first_line_of(filled);
  }

  [[nodiscard]] Exit pg(const std::string& command) const {
    return shell("LC_ALL=C " + as_user_ + (bin_ / command).string());
  }

  // Runs the statements on the running server, and prints the file of the table `name`.
  [[nodiscard]] Exit fill(const char* name, std::initializer_list<const char*> statements) const {
    std::string command = "psql -X -qAt -h \"$PWD\" -U test postgres";
    for (const char* statement : statements) command += fmt::format(" -c \"{}\"", statement);
    return pg(fmt::format("{} -c \"select pg_relation_filepath('{}')\"", command, name));
  }

  [[nodiscard]] std::set<BlockNumber> damaged_for_postgres(const std::string& file) const {
    return blocks_named_in(pg("pg_checksums --check -D data").err, file);
  }

  void expect_damaged(const std::string& file, const std::set<BlockNumber>& blocks) const {
    const std::string before = read_text(dir / file);
    for (const std::string method : {"sync", "worker", "sync,io_uring --direct=off,on"}) {
      const Exit run =
          aiobench(fmt::format("--checksum=postgres --file={} --method={}", file, method));
      EXPECT_EQ(run.status, blocks.empty() ? 0 : 1) << run.err;
      EXPECT_EQ(blocks_named_in(run.err, file), blocks) << method;
    }
    EXPECT_TRUE(read_text(dir / file) == before);
  }

  // Returns the exit status of `verify`.
  [[nodiscard]] int expect_counts_of_pg_checksums() const {
    const Exit theirs = pg("pg_checksums --check -D data");
    const Exit ours = aiobench("verify data --format=json");
    const nlohmann::json found = nlohmann::json::parse(ours.out);
    EXPECT_THAT(theirs.out,
                testing::ContainsRegex(fmt::format(
                    "Files scanned: +{}\nBlocks scanned: +{}\nBad checksums: +{}\n",
                    found["files"].dump(), found["blocks"].dump(), found["bad_blocks"].dump())))
        << ours.err;
    return ours.status;
  }

  static constexpr const char* start =
      "pg_ctl -D data -w -l log -o \"-c listen_addresses= -c fsync=off -k $PWD\" start";
  static constexpr const char* make_space = "create tablespace s location '$PWD/space'";
  std::string table;

 private:
  fs::path bin_;
  std::string as_user_;
};

TEST_F(Postgres, AgreesWithPgChecksumsBlockForBlock) {
  const fs::path path = dir / table;
  ASSERT_GE(fs::file_size(path), 400 * pg_page);
  expect_damaged(table, {});

  flip_bit(path, (0 * pg_page) + 5000);
  flip_bit(path, (100 * pg_page) + 8);  // The checksum itself.
  flip_bit(path, (101 * pg_page) + 8191);
  pwrite_bytes(path, 200 * pg_page, pread_bytes(path, 201 * pg_page, pg_page));  // Misplaced.
  pwrite_bytes(path, (300 * pg_page) + 4096, Bytes(4096));                       // Torn.
  pwrite_bytes(path, 350 * pg_page, Bytes(pg_page));                             // As good as new.
  std::set<BlockNumber> damaged{0, 100, 101, 200, 300};
  EXPECT_EQ(damaged_for_postgres(table), damaged);
  expect_damaged(table, damaged);

  // pg_checksums takes this for a new page. The server does not.
  pwrite_bytes(path, 360 * pg_page, Bytes(24));
  damaged.insert(360);
  expect_damaged(table, damaged);
}

TEST_F(Postgres, TheServerAndAPoolAgreeOnWhichPagesAreValid) {
  const fs::path path = dir / table;
  const FileOptions options{.mode = OpenMode::read_write, .checksum = Checksum::postgres()};
  const BufferPool pool = BufferPool::open().value();
  enum : BlockNumber { changed, emptied, stamped_though_empty, stamped_though_new, cases };
  File file = pool.open_file(path, options).value();
  {
    const WriteGuard page = file.write(changed).value();
    page.bytes()[pg_page - 20] ^= std::byte{1};
  }
  file.overwrite(emptied).value();
  file.close().value();
  for (const BlockNumber block : {stamped_though_empty, stamped_though_new}) {
    Bytes page =
        block == stamped_though_new ? pread_bytes(path, block * pg_page, pg_page) : Bytes(pg_page);
    page[14] = page[15] = std::byte{0};
    const auto sum =
        static_cast<std::uint16_t>(detail::computed_checksum(options.checksum, page, block));
    std::memcpy(&page[8], &sum, sizeof sum);
    pwrite_bytes(path, block * pg_page, page);
  }

  file = pool.open_file(path, {.checksum = options.checksum}).value();
  ASSERT_EQ(pg(start).status, 0);
  for (BlockNumber block = 0; block < cases; ++block) {
    const Exit read = pg(fmt::format(
        R"sh(psql -X -h "$PWD" -U test postgres -c "select i from t where ctid = '({},1)'")sh",
        block));
    const bool is_valid = block < stamped_though_empty;
    EXPECT_EQ(read.status == 0, is_valid) << block << read.err;
    EXPECT_EQ(read.err.find("invalid page") == std::string::npos, is_valid) << block;
    EXPECT_EQ(file.pin(block).has_value(), is_valid) << block;
  }
  EXPECT_EQ(pg("pg_ctl -D data -w stop").status, 0);
}

TEST_F(Postgres, ASegmentGetsItsBlockNumbersFromItsName) {
  // pg_checksums stamps a copy as the table's second segment.
  const std::string segment = table + ".1";
  ASSERT_EQ(shell("cp -p " + table + " " + segment).status, 0);
  ASSERT_EQ(pg("pg_checksums --disable --no-sync -D data").status, 0);
  ASSERT_EQ(pg("pg_checksums --enable --no-sync -D data").status, 0);
  ASSERT_FALSE(read_text(dir / segment) == read_text(dir / table));
  expect_damaged(segment, {});

  flip_bit(dir / segment, (7 * pg_page) + 7000);
  EXPECT_EQ(damaged_for_postgres(segment), std::set<BlockNumber>{7});
  expect_damaged(segment, {7});
  EXPECT_EQ(expect_counts_of_pg_checksums(), 1);

  std::filesystem::rename(dir / segment, dir / "copy.1");
  expect_damaged("copy.1", {7});
}

TEST_F(Postgres, VerifyCountsAWholeClusterAsPgChecksumsDoes) {
  ASSERT_EQ(shell("mkdir -p space/PG_9.6_1 && echo junk >space/PG_9.6_1/1 && chown -R "
                  "--reference=data space")
                .status,
            0);
  ASSERT_EQ(pg(start).status, 0);
  const Exit filled =
      fill("u", {make_space, "create unlogged table u tablespace s as select * from t", "vacuum"});
  const Exit running = aiobench("verify data");
  ASSERT_EQ(pg("pg_ctl -D data -w stop").status, 0);
  ASSERT_EQ(filled.status, 0) << filled.err;
  EXPECT_EQ(running.status, 3);
  EXPECT_THAT(running.err, HasSubstr("the cluster is running"));
  ASSERT_EQ(
      shell("mkdir -p data/base/pgsql_tmp && echo junk >data/base/pgsql_tmp/pgsql_tmp1.0").status,
      0);
  EXPECT_EQ(expect_counts_of_pg_checksums(), 0);

  const Exit log = aiobench("verify data/pg_wal");
  EXPECT_EQ(log.status, 1);
  EXPECT_THAT(log.err, HasSubstr("it has no page checksums"));
  EXPECT_THAT(log.out, HasSubstr("Bad blocks: 0"));
  EXPECT_EQ(aiobench("verify data/pg_tblspc/*/PG_*_2*").status, 0);

  EXPECT_EQ(aiobench("verify data/base --output=data/global/1262").status, 2);
  EXPECT_EQ(aiobench("verify data --output=$(echo space/PG_*_2*)/counts").status, 2);
  flip_bit(dir / "data/global/pg_control", 40);
  EXPECT_THAT(aiobench("verify data").err, HasSubstr("its CRC is wrong"));
  flip_bit(dir / "data/global/pg_control", 40);

  pwrite_bytes(dir / table, 3 * pg_page, Bytes(24));
  EXPECT_EQ(expect_counts_of_pg_checksums(), 1);

  const std::string in_space = "data/" + first_line_of(filled);
  flip_bit(dir / in_space, (9 * pg_page) + 7000);
  flip_bit(dir / (table + "_vm"), 7000);
  flip_bit(dir / "data/global/1262", 7000);
  EXPECT_EQ(expect_counts_of_pg_checksums(), 1);
  EXPECT_EQ(blocks_named_in(aiobench("verify data").err, in_space), std::set<BlockNumber>{9});

  ASSERT_EQ(pg("pg_checksums --disable --no-sync -D data").status, 0);
  const Exit without = aiobench("verify " + table);
  EXPECT_EQ(without.status, 1);
  EXPECT_THAT(without.err, HasSubstr("has no data checksums"));
}

TEST_F(Postgres, AnUnpackedBackupPassesOnlyWithItsTablespacesAndACrashedClusterDoesNot) {
  ASSERT_EQ(shell("mkdir space && chown --reference=data space").status, 0);
  ASSERT_EQ(pg(start).status, 0);
  const Exit filled = fill("u", {make_space, "create table u tablespace s as select * from t"});
  const Exit saved = pg("pg_basebackup -h \"$PWD\" -U test -D tar -Ft -X none -c fast --no-sync");
  ASSERT_EQ(pg("pg_ctl -D data -w -m immediate stop").status, 0);
  ASSERT_EQ(filled.status, 0) << filled.err;
  ASSERT_EQ(saved.status, 0) << saved.err;

  const Exit crashed = aiobench("verify data");
  EXPECT_EQ(crashed.status, 3);
  EXPECT_THAT(crashed.err, HasSubstr("has crashed"));

  ASSERT_EQ(shell("mkdir copy copy-space && tar -xf tar/base.tar -C copy && "
                  "tar -xf tar/[0-9]*.tar -C copy-space")
                .status,
            0);
  const fs::path in_space = first_line_of(filled);
  const fs::path link = in_space.parent_path().parent_path().parent_path();
  const Exit unlinked = aiobench("verify copy");
  EXPECT_EQ(unlinked.status, 3);
  EXPECT_THAT(unlinked.err, HasSubstr("make " + link.string() + " a link"));

  fs::create_directory_symlink(dir / "copy-space", dir / "copy" / link);
  const Exit linked = aiobench("verify copy");
  EXPECT_EQ(linked.status, 0) << linked.err;
  flip_bit(dir / "copy" / in_space, (9 * pg_page) + 7000);
  EXPECT_EQ(blocks_named_in(aiobench("verify copy").err, in_space), std::set<BlockNumber>{9});
  EXPECT_EQ(aiobench("verify copy").status, 1);

  // The same page, had it been changed since the backup began.
  std::array<std::uint32_t, 2> lsn{};
  char slash = 0;
  std::istringstream(read_text(dir / "copy/backup_label").substr(sizeof "START WAL LOCATION:")) >>
      std::hex >> lsn[0] >> slash >> lsn[1];
  const auto field = std::as_bytes(std::span(lsn));
  pwrite_bytes(dir / "copy" / in_space, 9 * pg_page, Bytes(field.begin(), field.end()));
  const Exit torn = aiobench("verify copy");
  EXPECT_EQ(torn.status, 3);
  EXPECT_THAT(torn.err, HasSubstr("recovery will mend it"));
}

TEST_F(Postgres, VerifyNamesWipedPagesAndLeavesOutWhatIsNoRelation) {
  write_text(dir / "data/base/5/extension.cache", "no pages");
  EXPECT_EQ(aiobench("verify data/base/5/* data/PG_VERSION").status, 0);
  // Newer servers grow a table by many pages at once, and so leave some of zeros themselves.
  const int zeros = nlohmann::json::parse(aiobench("verify data --format=json").out)["zero_blocks"];
  pwrite_bytes(dir / table, fs::file_size(dir / table), Bytes(2 * pg_page));
  const Exit grown = shell("PGDATA=data '" AIOBENCH "' verify");
  EXPECT_EQ(grown.status, 0) << grown.err;
  EXPECT_THAT(grown.out, HasSubstr("All zeros:  " + std::to_string(zeros + 2) + '\n'));

  pwrite_bytes(dir / table, 20 * pg_page, Bytes(40 * pg_page));
  const Exit wiped = aiobench("verify -D data --filenode=" + fs::path(table).filename().string());
  EXPECT_EQ(wiped.status, 3);
  EXPECT_THAT(wiped.err, HasSubstr(table + " blocks 20 to 59: they are all zeros"));
  EXPECT_EQ(aiobench("verify -D data --filenode=1259").status, 0);

  pwrite_bytes(dir / table, 20 * pg_page, Bytes(fs::file_size(dir / table) - (20 * pg_page)));
  EXPECT_EQ(aiobench("verify " + table).status, 3);
  write_text(dir / table, std::string(2 * pg_page, '\0'));
  EXPECT_EQ(aiobench("verify " + table).status, 3);
}

}  // namespace
}  // namespace pageio::test
