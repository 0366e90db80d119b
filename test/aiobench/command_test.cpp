#include <fmt/format.h>
#include <sys/syscall.h>

#include <cstring>
#include <map>
#include <set>

#include "aiobench/tool.hpp"
#include "support/system_calls.hpp"

namespace pageio::test {
namespace {

constexpr const char* small = "--size=4MiB --runs=1 --dir=. ";
constexpr const char* data_name = "aiobench-4MiB-8KiB-crc32c.dat";

std::string digest_of_pages(const std::filesystem::path& path, const Blocks& blocks) {
  std::uint64_t sum = 0;
  for (const BlockNumber block : blocks) {
    const Bytes page = pread_bytes(path, block * 8192, 8192);
    for (std::size_t at = 0; at < page.size(); ++at) {
      if (at % 512 < 8) sum += std::to_integer<std::uint64_t>(page[at]) << (8 * (at % 512));
    }
  }
  return fmt::format("{:016x}", sum);
}

TEST_F(Tool, AllMethodsAndCacheStatesGiveTheSameDigest) {
  const Exit run = aiobench(std::string(small) + "--direct=off,on --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(nlohmann::json::parse(run.out).at("schema"), 1);
  ASSERT_EQ(results_of(run).size(), 3 * 3 * 3 * 2);

  std::map<std::string, std::set<std::string>> digests;
  for (const auto& result : results_of(run)) {
    if (result["status"] == "skipped") continue;
    digests[result["scan"]].insert(result["digest"].get<std::string>());
    EXPECT_EQ(result["pages"], result["hits"].get<int>() + result["misses"].get<int>());
    EXPECT_EQ(result["misses"] == 0, result["cache"] == "warm") << result;
    EXPECT_GE(result["bytes_read"], result["misses"].get<int>() * 8192);
    if (result["scan"] == "index") {
      EXPECT_EQ(result["pages"], 92);  // 1% of 512 pages of 18 rows.
    }
    if (result["cache"] == "os") {
      EXPECT_GT(result["resident_before"], 0.5);
    }
  }
  EXPECT_THAT(digests["seq"],
              testing::ElementsAre(digest_of_pages(dir / data_name, ascending(0, 512))));
  EXPECT_EQ(digests["bitmap"].size(), 1);
  EXPECT_EQ(digests["index"].size(), 1);
}

TEST_F(Tool, AutomaticSaysWhatItCameTo) {
  const Exit run =
      aiobench(std::string(small) + "--method=auto,sync --scan=seq --cache=os --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(results_of(run)[0]["method"], "automatic");
  EXPECT_EQ(results_of(run)[0]["effective_method"],
            to_string(BufferPool::open()->effective().method));
  EXPECT_EQ(results_of(run)[1]["effective_method"], "sync");
}

TEST_F(Tool, LoadAndUpdateWriteAScratchFileAlikeOnEveryMethod) {
  const Exit run = aiobench(
      std::string(small) +
      "--scan=load,update --selectivity=10% --clients=2 --background-writer=off,on --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  ASSERT_EQ(results_of(run).size(), 2 * 2 * 3);
  std::set<std::string> digests;
  for (const auto& result : results_of(run)) {
    if (result["status"] == "skipped") continue;
    digests.insert(result["digest"].get<std::string>());
    EXPECT_LT(result["pool"], result["size"]);
    EXPECT_GT(result["checkpoint_seconds"], 0);
    const bool load = result["scan"] == "load";
    EXPECT_EQ(result["pages"], load ? 512 : 2 * 922);
    EXPECT_EQ(result["reads"] == 0, load);
    EXPECT_GE(result["bytes_written"], 4 << 20);
  }
  EXPECT_EQ(digests.size(), 2);
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));

  make_pages(dir / "mine", 10, 8192, {});
  const Exit refused = aiobench("--file=mine --scan=seq,update");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("--file is never written"));
}

constexpr const char* brief_mixed = "--scan=mixed --duration=10ms --interval=4ms ";

void expect_intervals_to_add_up(const nlohmann::json& result) {
  ASSERT_EQ(result["intervals"].size(), 3);
  for (const char* key : {"operations", "write_operations", "seconds"}) {
    double sum = 0;
    for (const auto& interval : result["intervals"]) sum += interval.at(key).get<double>();
    EXPECT_NEAR(sum, result[key].get<double>(), 1e-9) << key;
  }
}

TEST_F(Tool, AMixedLoadAccountsForEveryOperation) {
  const Exit run = aiobench(std::string(small) + brief_mixed +
                            "--clients=1,4 --write-ratio=0,0.5,1 --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  ASSERT_EQ(results_of(run).size(), 2 * 3 * 3);
  for (const auto& result : results_of(run)) {
    if (result["status"] == "skipped") continue;
    SCOPED_TRACE(result.dump());
    expect_intervals_to_add_up(result);
    const double operations = result["operations"];
    EXPECT_GE(operations, result["clients"]);
    EXPECT_EQ(operations, result["pages"]);
    EXPECT_EQ(result["hit_ratio"], result["hits"].get<double>() / operations);
    EXPECT_EQ(result["operations_per_second"], operations / result["seconds"].get<double>());
    EXPECT_TRUE(std::ranges::is_sorted(
        std::array<double, 4>{result["operation_p50_us"], result["operation_p99_us"],
                              result["operation_p999_us"], result["operation_max_us"]}));
    if (result["write_ratio"] != 0.5) {
      EXPECT_EQ(result["write_operations"], result["write_ratio"].get<double>() * operations);
    }
    EXPECT_EQ(result["file"].is_null(), result["write_ratio"] != 0);
    EXPECT_EQ(result["pool"], 512 << 10);
  }
}

TEST_F(Tool, AWarmMixedLoadThatFitsThePoolOnlyHits) {
  const Exit run = aiobench(std::string(small) + brief_mixed +
                            "--cache=warm --pool=8m --skew=0 --clients=3 --method=sync");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, testing::ContainsRegex("\\| +ops/s +\\+-%\nmixed +warm +\\| +[0-9]+ "));
  EXPECT_THAT(run.out, testing::ContainsRegex("p99.9 us +max us\n +0s .*\n +0.004s .*\n +0.008s "
                                              ".*\n +total +[0-9]+ +100.00( +[0-9.]+){4}\n"));
}

TEST_F(Tool, AMixedLoadStopsAPacedCheckpointThatOutlastsIt) {
  const Exit run =
      aiobench(std::string(small) + brief_mixed +
               "--method=sync --checkpoint-every=1ms --checkpoint-rate=1 --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, testing::ContainsRegex("\"checkpoint_rate\": ?1,"));
}

TEST_F(Tool, AnInterruptedLoadWithRepairStopsAndLeavesNothing) {
  const Exit run = shell("'" AIOBENCH
                         "' --scan=mixed --size=1MiB --method=sync --repair=on "
                         "--clients=2 --duration=3600s & until [ -e aiobench-*/pageio.copies ]; "
                         "do kill -0 $! || exit; done; kill $!; kill $!; wait $!");
  EXPECT_THAT(run.err, HasSubstr("interrupted"));
  EXPECT_TRUE(is_empty(dir.path()));
}

TEST_F(Tool, AMixedLoadVerifiesAUsersFileAndNeverWritesIt) {
  make_pages(dir / "mine", 1, 8192, {});
  const std::string before = read_text(dir / "mine");
  const std::string flags = std::string(brief_mixed) + "--file=mine --method=sync ";
  EXPECT_EQ(aiobench(flags).status, 0);
  const Exit refused = aiobench(flags + "--write-ratio=0,0.01");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("--file is never written"));
  const Exit damaged = aiobench(flags + "--checksum=crc32c");
  EXPECT_EQ(damaged.status, 1);
  EXPECT_THAT(damaged.err, HasSubstr("mine block 0: checksum"));
  EXPECT_EQ(read_text(dir / "mine"), before);
}

TEST_F(Tool, AMixedLoadGoesThroughAStudyAndAReport) {
  const Exit study = aiobench(std::string("study prefetch --size=1m --runs=2 ") + brief_mixed +
                              "--io-concurrency=auto --method=sync,worker --clients=1,2");
  ASSERT_EQ(study.status, 0) << study.err;
  EXPECT_THAT(study.out, HasSubstr("--clients, on cold mixed loads"));
  const Exit report = aiobench("report aiobench-prefetch.json");
  ASSERT_EQ(report.status, 0) << report.err;
  EXPECT_THAT(read_text(dir / "report.html"), HasSubstr("thousand operations a second"));
}

TEST_F(Tool, TheTableHasARowForEachScanAndCacheState) {
  const Exit run = aiobench("--size=4MiB --runs=2 --dir=. --method=sync,worker --workers=3,12");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, testing::ContainsRegex("sync +\\| worker +\\| 3 workers +\\| 12 workers"));
  EXPECT_THAT(run.out, testing::ContainsRegex(
                           "\nbitmap +warm +\\|[ 0-9.]+(\\|[ 0-9.=?]+x ){3}\\| [a-z0-9]"));
  EXPECT_EQ(std::ranges::count(run.out, '|'), 5 * (2 + 9));
  EXPECT_THAT(run.err, HasSubstr("the data needs 4MiB"));
  EXPECT_THAT(aiobench(std::string(small) + "--scan=seq").err, testing::Not(HasSubstr("making")));
}

TEST_F(Tool, AliasesSweepsAndUnitsReachTheResults) {
  const Exit run =
      aiobench(std::string(small) +
               "--io_method=sync,worker --io-workers=2,5 --workload=index --cache=asis "
               "--effective_io_concurrency=0 --io-combine-limit=64kB --shared-buffers=1m "
               "--selectivity=0.07%,0.0007 --clients=3 --work=1.5us --block-size=4K "
               "--dataset=cyclic_10 --checksum=postgres --format=json --output=out.json");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, testing::StartsWith("4MiB of data"));
  const auto results = nlohmann::json::parse(read_text(dir / "out.json")).at("results");
  ASSERT_EQ(results.size(), 3);
  const nlohmann::json expected{
      {"method", "worker"},     {"workers", 5},           {"workers_peak", 5},
      {"io_concurrency", 0},    {"combine_limit", 65536}, {"pool", 1 << 20},
      {"selectivity", 0.0007},  {"work", 1.5e-6},         {"block_size", 4096},
      {"dataset", "cyclic_10"}, {"pages", 3 * 6},         {"direct", false}};
  for (const auto& item : expected.items())
    EXPECT_EQ(results[2].at(item.key()), item.value()) << item.key();
}

TEST_F(Tool, LikePg18ImposesItsLimits) {
  const auto results = results_of(
      aiobench(std::string(small) + "--like=pg18 --method=worker --cache=os --format=json"));
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(results[0]["combine_limit"], 128 << 10);
  EXPECT_EQ(results[1]["io_concurrency"], 16);
  EXPECT_EQ(results[1]["workers"], 3);
  EXPECT_EQ(results[1]["pages_offloaded"], results[1]["misses"]);
  EXPECT_EQ(results[2]["io_concurrency"], 0);
  EXPECT_EQ(results[2]["pages_offloaded"], 0);
}

TEST_F(Tool, ATraceIsReplayedOverAUsersFileWhoseNameStaysTextInCsv) {
  const std::string name = "=1,\"x\"";
  make_pages(dir / name, 10, 8192, {});
  write_text(dir / "trace", "3\n9\n3\n0\n");
  const Exit run =
      aiobench("--file='" + name + "' --trace=trace --method=sync --clients=2 --format=csv");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, testing::StartsWith("method,workers,scan,cache,"));
  EXPECT_THAT(run.out, HasSubstr("\nsync,,trace,asis,"));
  EXPECT_THAT(run.out, HasSubstr(",\"'=1,\"\"x\"\"\","));
  EXPECT_THAT(run.out, HasSubstr(digest_of_pages(dir / name, {3, 9, 3, 0}) + ",ok,\n"));
}

TEST_F(Tool, MethodsThatFoundDifferentCachesAreNotRanked) {
  make_pages(dir / "mine", 200, 8192, {});
  const Exit cold = aiobench("--file=mine --cache=cold --method=sync --format=json");
  if (results_of(cold)[0]["resident_before"] != 0) GTEST_SKIP() << "files cannot be made cold here";
  evict_from_page_cache(dir / "mine");
  EXPECT_THAT(aiobench("--file=mine").out, HasSubstr("unknown: caches may have differed"));
  EXPECT_THAT(aiobench("--file=mine").out, HasSubstr("vs sync"));
}

TEST_F(Tool, BadUsageSaysWhatIsValid) {
  write_text(dir / "mine", "precious");
  const std::map<std::string, std::string> cases{
      {"--method=aio", "use sync, worker, io_uring"},
      {"--workers=0", "auto, or 1 to 256"},
      {"--workers=4294967297", "1 to 256"},
      {"--scan=seq,", "'' is not valid"},
      {"--block-size=3k", "a power of two"},
      {"--selectivity=5", "such as 1% or 0.01"},
      {"--io-concurrency=-1", "0 to 8192"},
      {"--pool=64k", "at least 128KiB"},
      {"--size=1x", "such as 1GiB"},
      {"--work=3", "such as 1us"},
      {"--scan=mixed --duration=5", "such as 500ms or 10s"},
      {"--scan=mixed --interval=0", "from 1ms to 86400s"},
      {"--scan=mixed --duration=11s --interval=1ms", "more than 10000 intervals"},
      {"--scan=mixed --write-ratio=1.5", "from 0 to 1"},
      {"--scan=mixed --skew=-1", "from 0, which is uniform, to 10"},
      {"--scan=mixed --checkpoint-every=often", "0, or a time such as 2s"},
      {"--scan=mixed --checkpoint-rate=fast", "0, or a size such as 100MiB"},
      {"--scan=mixed --skew=11", "from 0, which is uniform, to 10"},
      {"--scan=mixed --clients=17 --pool=128k", "use at least 136KiB"},
      {"--runs=0", "1 to 10000"},
      {"--format=xml", "table, json or csv"},
      {"--like=pg17", "use none, pg18"},
      {"--nonsense", "--help"},
      {"--output=out doctor", "doctor has no flag --output"},
      {"--file=mine --size=1m", "excludes"},
      {"--file=mine --output=./mine", "overwrite"}};
  for (const auto& [flags, message] : cases) {
    const Exit run = aiobench(flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.err, HasSubstr(message)) << flags;
  }
  EXPECT_EQ(shell("ls; cat mine").out, "mine\nprecious");
  EXPECT_THAT(aiobench("--help-all").out, HasSubstr("--io-concurrency"));
  EXPECT_THAT(aiobench("--help").out, HasSubstr("\n  aiobench tune --dir=/data      "));
  EXPECT_THAT(aiobench("study --help").out, HasSubstr("\n  prefetch   "));
  EXPECT_EQ(aiobench("--version").status, 0);
}

TEST_F(Tool, BadInputNamesTheCause) {
  write_text(dir / "ragged", std::string(20'000, 'x'));
  write_text(dir / "trace", "1\n2\n");
  const std::map<std::string, std::string> cases{
      {"--file=absent", "absent: cannot open: No such file"},
      {"--file=.", "is a directory"},
      {"--file=ragged --checksum=crc32c", "ragged block 2: the last page is incomplete"},
      {"--file=ragged --trace=trace", "block 2 is past the end of ragged"},
      {"--file=ragged --trace=.", "cannot read: Is a directory"},
      {"--file=ragged --pool=4000T", "use a smaller pool"},
      {"--file=ragged --method=worker --worker-path=absent", "executable is missing"},
      {"--file=ragged --output=absent/out", "cannot write"},
      {"--size=4000T", "no room for the data: it needs 4000TiB"},
      {"--dir=absent", "absent: cannot make an unnamed scratch file"}};
  for (const auto& [flags, message] : cases) {
    const Exit run = aiobench(flags);
    EXPECT_EQ(run.status, 1) << flags;
    EXPECT_THAT(run.err, HasSubstr(message)) << flags;
  }
  EXPECT_EQ(read_text(dir / "ragged"), std::string(20'000, 'x'));
}

TEST_F(Tool, EveryDamagedBlockOfTheDataFileIsNamed) {
  ASSERT_EQ(aiobench(std::string(small) + "--scan=seq --cache=asis").status, 0);
  for (const BlockNumber block : {17U, 400U}) flip_bit(dir / data_name, (block * 8192) + 600);
  const Exit run =
      aiobench(std::string(small) + "--scan=seq --cache=asis --method=worker --format=json");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, testing::ContainsRegex("block 17: checksum.*\n.*block 400: checksum"));
  EXPECT_EQ(results_of(run)[0]["status"], "failed");
}

TEST_F(Tool, AForbiddenMethodIsSkippedInASweepAndAnErrorAlone) {
  in_own_process([&] {
    forbid_system_call(SYS_io_uring_setup, EPERM);
    const Exit sweep = aiobench(std::string(small) + "--scan=seq --cache=os --format=json");
    EXPECT_EQ(sweep.status, 0);
    EXPECT_EQ(results_of(sweep)[2]["status"], "skipped");
    EXPECT_THAT(results_of(sweep)[2]["reason"].get<std::string>(), HasSubstr("not permitted"));
    EXPECT_EQ(aiobench(std::string(small) + "--method=io_uring").status, 1);
  });
}

TEST_F(Tool, WarnsWhenAColdRunIsNotCold) {
  if (shell("stat -f -c %T /dev/shm").out != "tmpfs\n") GTEST_SKIP() << "/dev/shm is no tmpfs";
  const TempDir memory("/dev/shm");
  const Exit run =
      aiobench("--size=4MiB --runs=1 --scan=seq --cache=cold --dir=" + memory.path().string());
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("cold runs are not cold: 100%"));
}

TEST_F(Tool, AnInterruptedDataFileIsNeverTrusted) {
  if (std::filesystem::space(dir.path()).available < (2ULL << 30))
    GTEST_SKIP() << "it needs 2 GiB of room";
  // Once the file has its size, the tool is writing pages.
  const auto interrupt = [&](const std::string& signal) {
    return shell("env --default-signal=INT '" AIOBENCH
                 "' --size=1GiB --dir=. & "
                 "until [ -s aiobench-1GiB-8KiB-crc32c.dat.partial ]; do kill -0 $! || exit; done; "
                 "kill -" +
                 signal + " $!; wait $!; echo $?; ls")
        .out;
  };
  EXPECT_EQ(interrupt("INT"), "130\n");
  EXPECT_EQ(interrupt("KILL"), "137\naiobench-1GiB-8KiB-crc32c.dat.partial\n");

  ASSERT_EQ(shell(std::string("mv *.partial ") + data_name + ".partial").status, 0);
  EXPECT_EQ(aiobench(std::string(small) + "--scan=seq").status, 0);
  EXPECT_EQ(shell("ls").out, std::string(data_name) + "\n");
  EXPECT_EQ(std::filesystem::file_size(dir / data_name), 4 << 20);
}

}  // namespace
}  // namespace pageio::test
