// postgres_test.cpp has the tests that need a real cluster.
#include "aiobench/tool.hpp"

namespace pageio::test {
namespace {

TEST_F(Tool, VerifyNamesEachBadBlockOfManyFilesWithFewDescriptors) {
  create_directories(dir / "files/deeper");
  for (int i = 0; i < 700; ++i)
    make_pages(dir / "files" / std::to_string(i), i % 3 == 0 ? 0 : 2, 8192, usual_checksum);
  create_hard_link(dir / "files/1", dir / "files/1-again");
  make_pages(dir / "files/deeper/long", 5000, 8192, usual_checksum);
  for (const std::string method : {"sync", "worker", "automatic"}) {
    const Exit run =
        shell("ulimit -n 100 && '" AIOBENCH "' verify files --checksum=crc32c --method=" + method);
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out,
                testing::MatchesRegex(
                    "Everything is verified.*Files: +702\nBlocks: +5934\nBad blocks: 0\n.*"));
  }
  flip_bit(dir / "files/5", 8192 + 9);
  flip_bit(dir / "files/deeper/long", (4999 * 8192) + 9);
  const Exit run = aiobench("verify files --checksum=crc32c --format=json");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("files/5 block 1: checksum"));
  const nlohmann::json found = nlohmann::json::parse(run.out);
  EXPECT_EQ(found["verified"], false);
  EXPECT_EQ(found["bad_blocks"], 2);
  EXPECT_EQ(found["bad"][1]["file"], "files/deeper/long");
  EXPECT_EQ(found["bad"][1]["block"], 4999);
}

TEST_F(Tool, VerifyFailsOnWhateverItCouldNotCheck) {
  make_pages(dir / "good", 2, 8192, Checksum::postgres());
  ASSERT_EQ(shell("mkdir -p none tar incremental lost/global && mkfifo pipe && "
                  "head -c 9000 good >ragged && for name in tar/backup_manifest tar/base.tar "
                  "base.tar.gz incremental/INCREMENTAL.1249 lost/PG_VERSION; "
                  "do yes | head -c 8192 >$name; done")
                .status,
            0);
  for (const auto& [path, cause] : {std::pair("absent", "absent: cannot read"),
                                    {"none", "no files to verify"},
                                    {"tar", "tar/base.tar: this is a tar file"},
                                    {"base.tar.gz", "unpack it"},
                                    {"incremental", "pg_combinebackup"},
                                    {"lost", "lost/global/pg_control: cannot open"},
                                    {"pipe", "pipe: cannot read"},
                                    {"ragged", "ragged block 1: the last page is incomplete"}}) {
    const Exit run = aiobench(std::string("verify good ") + path);
    EXPECT_EQ(run.status, path == std::string("ragged") ? 1 : 3) << path;
    EXPECT_THAT(run.err, HasSubstr(cause));
    EXPECT_THAT(run.out, HasSubstr("Bad blocks: 0")) << path;
  }
  EXPECT_EQ(aiobench("verify good --checksum=none").status, 2);
  EXPECT_EQ(aiobench("verify none --output=none/counts").status, 2);
}

TEST_F(Tool, HealthyFilesPassWhateverTheirNamesAndSizes) {
  for (const char* name : {"backup.20261227", "backup.2", "16384.20261227"})
    make_pages(dir / name, 3, 8192, Checksum::postgres());
  write_text(dir / "16385", "");
  EXPECT_EQ(aiobench("verify .").status, 0);
  const Exit run =
      aiobench("--checksum=postgres --file=backup.20261227 --file=16385 --file=backup.2");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.err, HasSubstr("backup.2: all 3 blocks are verified"));
  EXPECT_EQ(aiobench("--checksum=postgres --file=16385").status, 0);

  write_text(dir / "sqlite", std::string(3 * 4096UL, 'x'));
  const Exit timed = aiobench("--file=sqlite --method=sync --format=json");
  EXPECT_EQ(results_of(timed).at(0)["status"], "ok");
  EXPECT_THAT(timed.err, HasSubstr("those 4096 bytes are left out"));
  EXPECT_THAT(timed.err, testing::Not(HasSubstr("verified")));
}

TEST_F(Tool, VerifyTakesNoLock) {
  make_pages(dir / "table", 2, 8192, usual_checksum);
  EXPECT_EQ(shell("flock table '" AIOBENCH "' verify table --checksum=crc32c").status, 0);
}

}  // namespace
}  // namespace pageio::test
