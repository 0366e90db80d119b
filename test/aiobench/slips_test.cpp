// What the tool says of mistakes on its command line, and of a measurement that would mislead.
#include <deque>
#include <thread>

#include "aiobench/os/child.hpp"
#include "aiobench/tool.hpp"

namespace pageio::test {
namespace {

const std::string tiny = "--size=1Mi --runs=1 --cache=os ";

TEST_F(Tool, TheOutputsExtensionChoosesItsFormatUnlessOneIsGiven) {
  for (const auto& [flags, start] : {std::pair("--output=r.JSON", "{\n"),
                                     {"--output=r.csv", "method,"},
                                     {"--output=r.txt", "1MiB of data"},
                                     {"--output=r.json --format=csv", "method,"}}) {
    EXPECT_THAT(shell("'" AIOBENCH "' " + tiny + flags + " >/dev/null && cat r.* && rm r.*").out,
                testing::StartsWith(start));
  }
}

TEST_F(Tool, FlagsThatAreDroppedOrMisreadGetAWarning) {
  for (const auto& [flags, warning] :
       {std::pair("--io-method=sync --method=worker",
                  "only 'worker' counts: to run all, give --method=sync,worker"),
        {"--method=sync --workers=3", "--workers has no effect: it needs --method=worker"},
        {"--scan=seq --selectivity=5%",
         "--selectivity has no effect: it needs --scan=bitmap, index"},
        {"--tapes=3", "--tapes has no effect"},
        {"--scan=randread --blocks=9", "--cache has no effect"},
        {"--shared_buffers 16384",
         "16384 is 16384 bytes here, and in PostgreSQL it is 16384 pages, or 128MiB"},
        {"--io-combine-limit=8k,16",
         "16 is 16 bytes here, and in PostgreSQL it is 16 pages, or 128KiB"},
        {"--work_mem=65536", "in PostgreSQL it is 65536 kB, or 64MiB"},
        {"--scan=randread --blocks=9 --pool=1m", "--pool has no effect"},
        {"--like=pg18 --combine-limit=4m", "would refuse io_combine_limit = 4MiB"},
        {"--like=pg18 --workers=33", "PostgreSQL would refuse io_workers = 33"},
        {"--like=pg18 --io-concurrency=1001", "would refuse effective_io_concurrency = 1001"},
        {"--like=pg18 --io-concurrency=65", "caps --io-concurrency at 64"},
        {"--wokers=3", "did you mean --workers?"},
        {"--iodepth=3", "did you mean --io-concurrency?"},
        {"--bs 4k", "did you mean --block-size?"}}) {
    EXPECT_THAT(aiobench(tiny + flags).err, HasSubstr(warning)) << flags;
  }
  EXPECT_THAT(aiobench("tune --budgt=5s").err, HasSubstr("did you mean --budget?"));
  EXPECT_THAT(aiobench("--zebra").err, testing::Not(HasSubstr("did you mean")));
  EXPECT_THAT(aiobench(tiny + "--workers=2 --selectivity=5% --shared-buffers=1MB --pool=1MB").err,
              testing::Not(testing::ContainsRegex("no effect|bytes here")));
}

TEST_F(Tool, ValuesAreTakenAsOtherToolsWriteThem) {
  const Exit run = aiobench(tiny +
                            "--method=io-uring --scan=mixed --duration=1msec --interval=5min "
                            "--pool=0.001Gi --direct=0 --ordered=1 --format=json");
  const nlohmann::json result = results_of(run).at(0);
  EXPECT_EQ(result["method"], "io_uring");
  EXPECT_EQ(result["interval"], 300);
  EXPECT_EQ(result["pool"], 1073741);
  EXPECT_EQ(result["direct"], false);
}

TEST_F(Tool, ARepeatedFileTakesThemAll) {
  make_pages(dir / "good", 10, 8192, usual_checksum);
  make_pages(dir / "damaged", 20, 8192, usual_checksum);
  flip_bit(dir / "damaged", 8192 + 100);
  const Exit run = aiobench("--file=damaged --file=good --checksum=crc32c --method=sync");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, testing::ContainsRegex(
                           "\ndamaged +seq +asis +\\| +failed.*\ngood +seq +asis +\\| +[0-9]"));
  EXPECT_THAT(run.err, HasSubstr("damaged block 1: checksum"));
}

TEST_F(Tool, AFileWithHolesOrUnwrittenExtentsGetsAWarning) {
  ASSERT_EQ(shell("truncate -s 4M holes && fallocate -l 4M unwritten").status, 0);
  make_pages(dir / "whole", 512, 8192, {});
  for (const std::string name : {"holes", "unwritten", "whole"}) {
    const std::string said = aiobench("--method=sync --cache=cold --file=" + name).err;
    EXPECT_EQ(said.find(name + ": 100% of it is holes or unwritten") != std::string::npos,
              name != "whole")
        << said;
  }
}

TEST_F(Tool, OtherProgramsThatTakeTheCpusMakeTheMachineBusy) {
  std::deque<aiobench::Child> others;
  const std::string started = dir / "started";
  ASSERT_EQ(shell("mkfifo started").status, 0);
  while (others.size() < 2 * std::size_t{std::thread::hardware_concurrency()}) {
    others.emplace_back(
        aiobench::Command{"sh", "-c", R"(echo >"$0"; while :; do :; done)", started});
    ASSERT_EQ(read_text(started), "\n");
  }
  const Exit run = aiobench(tiny + "--scan=mixed --duration=500ms --method=sync --format=json");
  EXPECT_THAT(run.err, HasSubstr("the machine was busy"));
  const nlohmann::json conditions = nlohmann::json::parse(run.out).at("conditions");
  EXPECT_THAT(conditions["date"].get<std::string>(), testing::MatchesRegex("20..-..-..T..:..:..Z"));
  EXPECT_EQ(conditions["file_system"].get<std::string>() + '\n',
            shell("findmnt -no FSTYPE -T . | tail -n 1").out);
}

}  // namespace
}  // namespace pageio::test
