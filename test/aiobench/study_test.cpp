#include <csignal>
#include <set>

#include "aiobench/os/child.hpp"
#include "aiobench/tool.hpp"

namespace pageio::test {
namespace {

using nlohmann::json;

std::uint64_t requests_in(const json& histogram) {
  std::uint64_t total = 0;
  for (const json& bucket : histogram) total += bucket["requests"].get<std::uint64_t>();
  return total;
}

TEST_F(Tool, SpillsReadBackTheSameOnEveryMethodAndCountWhatWasIssued) {
  const Exit run = aiobench(
      "--scan=spill-hash,spill-sort --size=4MiB --tapes=8 --prealloc=1,auto --work-mem=1MiB "
      "--clients=1,2 --runs=1 --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  ASSERT_EQ(results_of(run).size(), 2 * 2 * 2 * 3);
  std::set<std::string> digests;
  for (const json& result : results_of(run)) {
    if (result["status"] == "skipped") continue;
    digests.insert(result["digest"].get<std::string>());
    EXPECT_EQ(requests_in(result["issued_read_sizes"]), result["reads"]);
    EXPECT_EQ(requests_in(result["issued_write_distances"]), result["writes"]);
    EXPECT_GT(result["file_peak_bytes"], 4 << 20);
    EXPECT_LE(result["memory_peak_bytes"], 1 << 20);
    EXPECT_NEAR(result["seconds"],
                result["write_seconds"].get<double>() + result["read_seconds"].get<double>(), 1e-9);
    if (result["scan"] == "spill-hash") {
      EXPECT_EQ(result["reads"] > 256, result["prealloc"] == 1) << result;
    }
  }
  EXPECT_EQ(digests.size(), 2 * 2);  // For each workload and number of clients.
  EXPECT_TRUE(is_empty(dir.path()));
  EXPECT_THAT(aiobench("--scan=spill-hash --size=1MiB --runs=1").out,
              HasSubstr("that pageio issued"));
  EXPECT_THAT(aiobench("--scan=spill-hash --work-mem=64k").err, HasSubstr("use at least 512KiB"));
}

TEST_F(Tool, RawWorkloadsIssueUnmergedRequestsOfOneBlock) {
  const Exit run = aiobench(
      "--scan=randread,randrw,seqwrite --size=1MiB --blocks=300 --block-size=4k "
      "--io-concurrency=1,8 --runs=1 --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  for (const json& result : results_of(run)) {
    if (result["status"] == "skipped") continue;
    const int reads = result["reads"];
    EXPECT_EQ(reads + result["writes"].get<int>(), 300);
    EXPECT_EQ(result["bytes_read"], reads * 4096);
    EXPECT_EQ(reads == 300, result["scan"] == "randread");
    EXPECT_EQ(reads == 0, result["scan"] == "seqwrite");
    EXPECT_LE(result["mean_depth"], result["io_concurrency"]);
  }
}

TEST_F(Tool, RawWritesAreMadeDurableOnTheClock) {
  const auto syncs_of = [&](const std::string& scan) {
    return shell("strace -f -qq -e trace=fdatasync,fsync '" AIOBENCH
                 "' --method=sync --size=1MiB "
                 "--blocks=9 --runs=3 --scan=" +
                 scan + " 2>&1 | grep -c 'sync('")
        .out;
  };
  EXPECT_EQ(std::stoi(syncs_of("randwrite")), std::stoi(syncs_of("randread")) + 3);
}

TEST_F(Tool, SortedAndUnsortedVisitTheSameBlocksOnce) {
  const json results =
      results_of(aiobench("--scan=random,sorted --blocks=100 --size=4MiB --cache=os --method=sync "
                          "--runs=1 --format=json"));
  EXPECT_EQ(results.at(0)["misses"], 100);
  EXPECT_EQ(results.at(0)["digest"], results.at(1)["digest"]);
}

TEST_F(Tool, LookupsReadTheSamePagesWithAnyNumberOfCoroutines) {
  const json results =
      results_of(aiobench("--scan=lookup --blocks=300 --clients=1,64 --size=4MiB --cache=cold,warm "
                          "--runs=1 --format=json"));
  ASSERT_EQ(results.size(), 2 * 2 * 3);
  for (const json& result : results) {
    if (result["status"] == "skipped") continue;
    EXPECT_EQ(result[result["cache"] == "warm" ? "hits" : "misses"], 300) << result;
    EXPECT_EQ(result["digest"], results[0]["digest"]);
  }
}

TEST_F(Tool, EveryStudyIsNarrowedByFlagsAndCanBeReported) {
  for (const auto& [flags, count] :
       {std::pair(
            "methods --dataset=uniform,linear --selectivity=1%,5% --io-concurrency=16 --pool=1m "
            "--cache=cold",
            ((4 * 9) + 5) * 4),
        {"prefetch --quick --blocks=50 --method=sync", 3 * 8},
        {"blocksize --quick --blocks=20 --method=sync --io-concurrency=1,2", 5 * 6 * 2},
        {"spill --work-mem=1m", 2 * 6}}) {
    const Exit run =
        aiobench(std::string("study ") + flags + " --size=2MiB --runs=1 --output=r.json");
    EXPECT_THAT(run.err, testing::ContainsRegex("^aiobench: study .*: 1 round of .*the data"));
    const json results = json::parse(read_text(dir / "r.json")).at("results");
    EXPECT_EQ(results.size(), count) << flags;
    if (results.back()["status"] == "skipped") continue;
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out, HasSubstr(" seems the best on "));
    EXPECT_EQ(aiobench("report r.json").status, 0);
    EXPECT_THAT(read_text(dir / "report.html"),
                testing::ContainsRegex("</h1>\n<h3>Answer</h3>.*<svg.*</svg><table>"));
  }
}

TEST_F(Tool, AStudyAddsRunsUntilItCanTellAndStoresThemAll) {
  const Exit run = aiobench(
      "study methods --size=1MiB --scan=seq --cache=warm --like=none --work=0 --clients=1 "
      "--checksum=none "
      "--pool=2MiB --io-concurrency=auto --method=sync,automatic --format=json");
  EXPECT_EQ(json::parse(run.out)["looks"], 7);
  const json results = results_of(run);
  EXPECT_THAT(results.at(0)["runs"].get<int>(), testing::AnyOf(3, 5, 8, 12, 20, 30));
  for (const json& result : results) EXPECT_EQ(result["run_seconds"].size(), results[0]["runs"]);
}

TEST_F(Tool, AScanThatStopsEarlyCountsWhatItWasted) {
  const json results = results_of(aiobench(
      "--scan=random --size=4MiB --blocks=400 --stop-after=50 --io-concurrency=0,64 --cache=cold "
      "--method=sync --runs=1 --format=json"));
  EXPECT_EQ(results.at(0)["pages_wasted"], 0);
  EXPECT_EQ(results.at(1)["pages"], 50);
  EXPECT_THAT(results.at(1)["pages_wasted"].get<int>(),
              testing::AllOf(testing::Gt(0), testing::Le((2 * 50) + 4)));
}

TEST_F(Tool, AStudyResumesAfterAKillWithoutRepeatingARun) {
  const std::string flags =
      "study prefetch --quick --size=2MiB --blocks=50 --work=1ms --method=sync --runs=2";
  const auto journal = [&]() -> std::filesystem::path {
    for (const auto& entry : std::filesystem::directory_iterator(dir.path())) {
      if (entry.path().filename().string().starts_with("aiobench-prefetch-")) return entry;
    }
    return {};
  };
  aiobench::Child first(
      {"sh", "-c", "cd '" + dir.path().string() + "'; exec '" AIOBENCH "' " + flags});
  wait_until([&] { return !journal().empty(); });
  ::kill(first.id(), SIGKILL);
  wait_until([&] { return first.has_ended(); });
  const json saved = json::parse(read_text(journal()));

  EXPECT_THAT(aiobench(flags).err, HasSubstr("resuming after 24 runs"));
  const json document = json::parse(read_text(dir / "aiobench-prefetch.json"));
  for (const json& result : document.at("results")) EXPECT_EQ(result["runs"], 2);
  EXPECT_EQ(document["results"][0]["run_seconds"][0], saved["results"][0]["runs"][0]["seconds"]);
  EXPECT_EQ(journal(), "");
}

TEST_F(Tool, BadCommandsSayWhatIsValid) {
  write_text(dir / "table", "data");
  for (const auto& [words, cause] :
       {std::pair("study fast", "use methods, prefetch, blocksize, spill"),
        {"study", "name a study: methods"},
        {"study spill --file=table", "--file is never written"},
        {"study blocksize --file=table", "--file is never written"},
        {"tune --budget=60", "a time such as 60s"},
        {"report", "RESULTS is required"},
        {"report table --output=table", "which is an input"}}) {
    const Exit exit = aiobench(words);
    EXPECT_EQ(exit.status, 2) << words;
    EXPECT_THAT(exit.err, HasSubstr(cause));
  }
}

TEST_F(Tool, TuningGivesSettingsAndEvidenceAndLeavesNothing) {
  const Exit run = aiobench("tune --budget=5s");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, testing::ContainsRegex("It is inconclusive|PoolOptions pool"));
  EXPECT_THAT(run.out, testing::ContainsRegex("\nMethod( +seq +bitmap|: it could not)"));
  EXPECT_TRUE(is_empty(dir.path()));
}

TEST_F(Tool, TheDoctorNamesWhatFailsAndItsRemedy) {
  EXPECT_THAT(aiobench("doctor").out,
              testing::ContainsRegex("ok  worker +/.*pageio-worker starts"));
  const Exit sick =
      shell("ulimit -n 100; '" AIOBENCH "' doctor --dir=/dev/shm --worker-path=absent");
  EXPECT_EQ(sick.status, 0);
  for (const char* line :
       {"NO  worker .*worker_path", "NO  cold runs .*tmpfs", "NO  descriptors .*ulimit -n"}) {
    EXPECT_THAT(sick.out, testing::ContainsRegex(line));
  }
  EXPECT_TRUE(is_empty(dir.path()));
  EXPECT_THAT(aiobench("doctor --dir=absent").err, HasSubstr("absent: there is no such folder"));
}

}  // namespace
}  // namespace pageio::test
