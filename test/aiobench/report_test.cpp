#include <random>
#include <sstream>

#include "aiobench/formats/json.hpp"
#include "aiobench/formats/saved_runs.hpp"
#include "aiobench/formats/table.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/tool.hpp"
#include "aiobench/workloads/registry.hpp"

namespace pageio::test {
namespace {

using Json = nlohmann::ordered_json;

// Its runs lie within 5% of `seconds`, and rise together with those of all others, unless they are
// noisy.
Json result(double seconds, const Json& parameters, bool is_noisy = false) {
  Json made{{"scan", "seq"},
            {"cache", "cold"},
            {"status", "ok"},
            {"seconds", seconds},
            {"seconds_min", 0.95 * seconds},
            {"seconds_max", 1.05 * seconds},
            {"run_seconds",
             {(is_noisy ? 1.05 : 0.95) * seconds, seconds, (is_noisy ? 0.95 : 1.05) * seconds}}};
  made.update(parameters);
  return made;
}

Json document(const std::vector<Json>& results) { return {{"schema", 1}, {"results", results}}; }

aiobench::ResultSet read_back(const Json& written) {
  std::istringstream input(written.dump());
  return aiobench::parse_results(input, "r.json");
}

using aiobench::Cells;
using testing::_;
using testing::ElementsAre;

std::vector<Cells> rows_about(const std::vector<Json>& results) {
  const std::vector<Cells> rows = findings_of(read_back(document(results))).at(0).rows;
  return {rows.begin() + 1, rows.end()};
}

std::vector<std::string> answer_about(const std::vector<Json>& results) {
  return answer_of(read_back(document(results)));
}

TEST(Findings, CompareTheBestMethodWithEachOther) {
  const std::vector results{result(1.9, {{"method", "sync"}}),
                            result(1.05, {{"method", "worker"}, {"workers", 3}}),
                            result(1.0, {{"method", "worker"}, {"workers", 12}}),
                            result(1.3, {{"method", "io_uring"}}, /*is_noisy=*/true)};
  EXPECT_THAT(rows_about(results), ElementsAre(ElementsAre("sync", "1.90x", _, "slower"),
                                               ElementsAre("3 workers", "1.05x", _, "same"),
                                               ElementsAre("12 workers", "1.00x", _, "fastest"),
                                               ElementsAre("io_uring", "1.30x", _, "too noisy")));
  EXPECT_THAT(answer_about(results),
              ElementsAre("Use 12 workers: on cold sequential scans, that is 1.90 times as fast as "
                          "sync, and was not shown to beat 3 workers or io_uring."));
}

TEST(Findings, ResultsWithoutTheirRunsAreTooNoisyForAdvice) {
  EXPECT_THAT(answer_about({result(6, {{"method", "sync"}, {"run_seconds", nullptr}}),
                            result(1, {{"method", "io_uring"}})}),
              ElementsAre(testing::EndsWith("too noisy to show it.")));
}

TEST(Findings, RandomRequestsAreRankedByRateAndSequentialOnesByBandwidth) {
  std::vector<Json> results;
  for (const char* scan : {"randread", "seqread"}) {
    results.push_back(result(1, {{"scan", scan}, {"block_size", 4096}}));
    results.push_back(result(2, {{"scan", scan}, {"block_size", 32768}}));
  }
  EXPECT_THAT(answer_about(results),
              ElementsAre(testing::ContainsRegex("^Use --block-size=4KiB.* 2.00 times"),
                          testing::ContainsRegex("^Use --block-size=32KiB.* 4.00 times")));
}

TEST(Findings, AverageOnlyOverSettingsThatBothSidesHave) {
  const auto at = [](const char* method, double selectivity) {
    return Json{{"scan", "index"}, {"method", method}, {"selectivity", selectivity}};
  };
  EXPECT_THAT(answer_about({result(2, at("sync", 0.01)), result(80, at("sync", 0.1)),
                            result(999, at("sync", 1)), result(1, at("io_uring", 0.01)),
                            result(10, at("io_uring", 0.1))}),
              ElementsAre(HasSubstr("4.00 times as fast as sync")));
}

TEST(Findings, NameTheLeastConcurrencyThatIsEnoughEvenIfItsRunsWereNoisy) {
  const auto at = [](int depth) { return Json{{"scan", "random"}, {"io_concurrency", depth}}; };
  EXPECT_THAT(answer_about({result(9, at(0)), result(3, at(8)), result(1.05, at(64), true),
                            result(1, at(1024))}),
              ElementsAre(testing::StartsWith("--io-concurrency=64 is enough")));
}

TEST(Findings, ClientsThatVisitMorePagesAreNotSlowerForThat) {
  EXPECT_THAT(rows_about({result(1, {{"clients", 1}, {"pages", 100}}),
                          result(4, {{"clients", 4}, {"pages", 400}})}),
              testing::Each(testing::Contains("1.00x")));
}

TEST(Findings, ThePriceOfSafetyIsShownAndNeverAdvisedAgainst) {
  const std::vector results{result(2, {{"checksum", "crc32c"}}), result(1, {{"checksum", "none"}})};
  EXPECT_THAT(rows_about(results), testing::Contains(ElementsAre("crc32c", "2.00x", _, "slower")));
  EXPECT_THAT(answer_about(results), testing::IsEmpty());
}

// Each run is a wall time and a rate.
aiobench::Result mixed_result(Method method, const std::vector<std::pair<double, double>>& runs) {
  aiobench::Result made{.config = {.method = method,
                                   .workload = aiobench::workload_named("mixed"),
                                   .cache = aiobench::Cache::cold}};
  for (const auto& [seconds, rate] : runs) {
    const aiobench::OperationMetrics figures{.operations_per_second = rate, .hit_ratio = 0.5};
    made.add_run({.seconds = seconds, .total = figures, .intervals = {{0, seconds, figures}}});
  }
  return made;
}

TEST(Findings, RunsOfAFixedDurationAreComparedByTheirRate) {
  const std::array results{mixed_result(Method::sync, {{5.0, 110}, {5.1, 90}, {5.2, 100}}),
                           mixed_result(Method::worker, {{6.0, 330}, {6.0, 270}, {6.0, 300}})};
  EXPECT_THAT(aiobench::format_table({}, results),
              testing::ContainsRegex("\\| +100 +10 \\| +300 +10 +3.00x \\| worker\n"));
  const Json written = Json::parse(aiobench::format_json({}, {{results.begin(), results.end()}}));
  const Json expected{{"seconds", 5.2},
                      {"seconds_min", 5.0},
                      {"seconds_max", 5.2},
                      {"operations_per_second", 100},
                      {"operations_per_second_min", 90},
                      {"operations_per_second_max", 110}};
  for (const auto& item : expected.items())
    EXPECT_EQ(written["results"][0].at(item.key()), item.value()) << item.key();
  for (const aiobench::ResultSet& set : {read_back(written), {.points = points_of(results)}}) {
    EXPECT_THAT(
        answer_of(set),
        ElementsAre("Use worker: on cold mixed loads, that is 3.00 times as fast as sync."));
  }
}

TEST(SavedRuns, ComeBackAsTheyWereOrAreRefusedByName) {
  const TempDir dir;
  const aiobench::Experiment experiment{.directory = dir.path()};
  std::array results{mixed_result(Method::sync, {{5, 100}, {6, 90}})};
  aiobench::SavedRuns(experiment).save(4096, results);
  const aiobench::SavedRuns saved(experiment);
  EXPECT_EQ(saved.size_bytes, 4096);
  std::array restored{mixed_result(Method::sync, {})};
  EXPECT_EQ(saved.restore(restored), 2);
  EXPECT_EQ(aiobench::format_json({}, {{restored[0]}}), aiobench::format_json({}, {{results[0]}}));
  write_text(saved.path, "{");
  EXPECT_THAT([&] { (void)aiobench::SavedRuns(experiment); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr(saved.path.string())));
}

TEST(Findings, DamagedResultsAreReadOrRefusedByName) {
  const Json whole = document({result(1, {{"method", "sync"}, {"pool", 1 << 20}, {"work", 0}}),
                               result(2, {{"method", "worker"}, {"pool", 1 << 20}, {"work", 0}})})
                         .flatten();
  const Json odd{nullptr, -1, 0, 1e300, "", "x", true, Json::array({1}), Json::object()};
  std::mt19937_64 random(1);
  int refusals = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Json damaged = whole.unflatten();
    const auto field =
        std::next(whole.begin(), static_cast<std::ptrdiff_t>(random() % whole.size()));
    damaged[Json::json_pointer(field.key())] = odd[random() % odd.size()];
    try {
      findings_of(read_back(damaged));
    } catch (const std::runtime_error& refusal) {
      EXPECT_THAT(refusal.what(), testing::StartsWith("r.json: "));
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 200);
}

TEST(Findings, DeepNestingIsReadWithoutRecursion) {
  const std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  std::istringstream input(R"({"schema": 1, "machine": )" + deep + R"(, "results": []})");
  EXPECT_TRUE(aiobench::parse_results(input, "r.json").points.empty());
}

TEST_F(Tool, AReportComparesFilesAndKeepsTheirTextAsText) {
  const std::string nasty = "<img src=x>'`touch ran`\"\n";
  for (const auto& [name, seconds] : {std::pair("a.json", 2.0), {"<b>`touch ran`.json", 1.0}}) {
    Json results = document(
        {result(seconds, {{"method", "sync"}}), {{"status", "skipped"}, {"reason", nasty}}});
    results.update({{"command", nasty}, {"machine", {{"cpu", nasty}}}});
    write_text(dir / name, "\xEF\xBB\xBF" + results.dump());
  }
  const Exit run = aiobench("report a.json '<b>`touch ran`.json' --output=page.html");
  ASSERT_EQ(run.status, 0) << run.err;
  const std::string page = read_text(dir / "page.html");
  EXPECT_THAT(page, HasSubstr("&#60;b&#62;`touch ran`.json"));
  EXPECT_THAT(page, HasSubstr("1 configuration skipped: &#60;img"));
  EXPECT_THAT(page, testing::Not(testing::ContainsRegex("<img|<b>|<script|<link")));
  EXPECT_NE(page.find("<svg"), page.rfind("<svg"));
  EXPECT_FALSE(exists(dir / "ran"));
}

TEST_F(Tool, CompareMatchesAcrossAChangedSettingAndFailsOnlyOnARealRegression) {
  const auto write = [&](const char* name, int workers, double seconds,
                         const Json& more = Json::object()) {
    Json results = document({result(1, {{"method", "sync"}}),
                             result(seconds, {{"method", "worker"}, {"workers", workers}})});
    results.update(more);
    write_text(dir / name, results.dump());
  };
  write("a.json", 3, 1);
  write("b.json", 12, 2);
  write("busy.json", 12, 2, {{"conditions", {{"other_cpu_share", 0.5}}}});
  const Exit run = aiobench("compare a.json b.json");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(
      run.out,
      testing::ContainsRegex(
          "sync .* 1.00x .* same\n.*3 workers -> 12 workers +1000.0 +2000.0 +0.50x .* slower\n"));
  EXPECT_EQ(aiobench("compare a.json b.json --fail-on-regression").status, 1);
  EXPECT_EQ(aiobench("compare b.json a.json --fail-on-regression").status, 0);
  EXPECT_EQ(aiobench("compare a.json busy.json --fail-on-regression").status, 0);
  write("busy.json", 12, 30, {{"conditions", {{"other_cpu_share", 0.5}}}});
  EXPECT_EQ(aiobench("compare a.json busy.json --fail-on-regression").status, 1);
  write_text(dir / "failed.json",
             document({result(1, {{"method", "sync"}}), {{"status", "failed"}, {"reason", "EIO"}}})
                 .dump());
  const Exit failed = aiobench("compare a.json failed.json --fail-on-regression");
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.out, HasSubstr("1 failed: EIO"));

  write_text(dir / "other.json", document({result(1, {{"scan", "index"}})}).dump());
  EXPECT_THAT(aiobench("compare a.json other.json").err, HasSubstr("share no configuration"));
  EXPECT_EQ(aiobench("compare a.json").status, 2);
}

TEST_F(Tool, CompareRefusesDifferentWork) {
  write_text(dir / "long.json", document({result(8, {{"pages", 1000}})}).dump());
  write_text(dir / "short.json", document({result(1, {{"pages", 100}})}).dump());
  const Exit run = aiobench("compare long.json short.json");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("1000"));
  EXPECT_THAT(run.out, testing::Not(HasSubstr("faster")));

  write_text(dir / "up", "1\n2\n");
  write_text(dir / "down", "2\n1\n");
  for (const char* flags : {"--trace=up --output=up.json", "--trace=down --output=down.json"})
    ASSERT_EQ(aiobench(std::string("--method=sync --cache=os --runs=1 ") + flags).status, 0);
  EXPECT_THAT(aiobench("compare up.json down.json").err, HasSubstr("different traces"));
  EXPECT_EQ(aiobench("compare up.json up.json").status, 0);
}

TEST_F(Tool, ASweepOfAnySettingGetsRatiosAndAChart) {
  for (const std::string sweep : {"checksum=none,crc32c", "clients=1,2", "repair=off,on",
                                  "commit-sync=off,on", "checkpoint-every=0,5ms"}) {
    const Exit run = aiobench(
        "--scan=mixed --duration=20ms --interval=5ms --size=1MiB --runs=1 "
        "--method=sync --output=r.json --" +
        sweep);
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out, testing::ContainsRegex("--" + sweep.substr(0, sweep.find('=')) +
                                                ", on cold mixed loads:.*x .*fastest"));
  }
  ASSERT_EQ(aiobench("report r.json").status, 0);
  EXPECT_THAT(read_text(dir / "report.html"), testing::ContainsRegex("<svg.*[Ll]atency.*<svg"));
  EXPECT_EQ(shell("ls").out, "r.json\nreport.html\n");
}

TEST_F(Tool, AFixedNumberOfWorkersIsShownBesideItsBaselinesButSavedAlone) {
  const Exit run = aiobench(
      "--method=worker --workers=2 --scan=seq --cache=os --size=1MiB --runs=1 --output=r.json");
  EXPECT_THAT(run.out, testing::ContainsRegex("sync +. worker +. 2 workers"));
  EXPECT_EQ(Json::parse(read_text(dir / "r.json"))["results"].size(), 1);
}

TEST_F(Tool, AReportNamesWhatIsWrongAndKeepsTheOldPage) {
  write_text(dir / "report.html", "old");
  write_text(dir / "good.json", document({result(1, Json::object())}).dump());
  write_text(dir / "table.csv", "method,workers\n");
  write_text(dir / "other.json", "[1]");
  write_text(dir / "bad.json", document({result(1, {{"method", "`id`"}})}).dump());
  for (const auto& [words, cause] : {std::pair("absent", "absent: cannot read: No such file"),
                                     {"table.csv", "table.csv: this is not JSON"},
                                     {"other.json", "other.json: these are not aiobench's results"},
                                     {"bad.json", "bad.json: result 1: its method is not valid"}}) {
    const Exit run = aiobench(std::string("report ") + words);
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
  EXPECT_THAT(shell("PATH=/absent '" AIOBENCH "' report good.json").err,
              HasSubstr("charts need gnuplot"));
  EXPECT_EQ(read_text(dir / "report.html"), "old");
}

}  // namespace
}  // namespace pageio::test
