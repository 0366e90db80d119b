#include <random>
#include <sstream>

#include "aiobench/formats/journal_entry.hpp"
#include "aiobench/formats/json.hpp"
#include "aiobench/formats/table.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/tool.hpp"
#include "aiobench/workloads/registry.hpp"

namespace pageio::test {
namespace {

using Json = nlohmann::ordered_json;

// Its runs lie within 5% of `seconds`.
Json result(double seconds, const Json& parameters) {
  Json made{{"scan", "seq"},
            {"cache", "cold"},
            {"status", "ok"},
            {"seconds", seconds},
            {"seconds_min", 0.95 * seconds},
            {"seconds_max", 1.05 * seconds}};
  made.update(parameters);
  return made;
}

Json document(const std::vector<Json>& results) { return {{"schema", 1}, {"results", results}}; }

aiobench::ResultSet read_back(const Json& written) {
  std::istringstream input(written.dump());
  return aiobench::parse_results(input, "r.json");
}

std::vector<std::string> sentences_about(const std::vector<Json>& results) {
  return findings_of(read_back(document(results))).at(0).sentences;
}

TEST(Findings, CompareMethodsWithSyncAndCallAnOverlapATie) {
  EXPECT_THAT(sentences_about({result(1.9, {{"method", "sync"}}),
                               result(1.8, {{"method", "worker"}, {"workers", 3}}),
                               result(1.0, {{"method", "worker"}, {"workers", 12}}),
                               result(3.8, {{"method", "io_uring"}})}),
              testing::ElementsAre("12 workers are 1.9× as fast as sync on cold sequential scans; "
                                   "3 workers tie; io_uring is 0.50× as fast."));
}

TEST(Findings, SayOnceThatAllTie) {
  EXPECT_THAT(
      sentences_about({result(1, {{"method", "sync"}}), result(1.09, {{"method", "io_uring"}})}),
      testing::ElementsAre("A tie on cold sequential scans: sync, io_uring."));
}

TEST(Findings, AverageOnlyOverSettingsThatBothSidesHave) {
  const auto at = [](const char* method, double selectivity) {
    return Json{{"scan", "index"}, {"method", method}, {"selectivity", selectivity}};
  };
  EXPECT_THAT(sentences_about({result(2, at("sync", 0.01)), result(80, at("sync", 0.1)),
                               result(999, at("sync", 1)), result(1, at("io_uring", 0.01)),
                               result(10, at("io_uring", 0.1))}),
              testing::ElementsAre("io_uring is 4.0× as fast as sync on cold index scans "
                                   "(geometric mean of 2 settings)."));
}

TEST(Findings, NameTheLeastDepthThatIsEnough) {
  const auto at = [](int depth) { return Json{{"scan", "random"}, {"io_concurrency", depth}}; };
  EXPECT_THAT(
      sentences_about(
          {result(9, at(0)), result(3, at(8)), result(1.05, at(64)), result(1, at(512))}),
      testing::ElementsAre("--io-concurrency=512 is 9.0× as fast as --io-concurrency=0 on cold "
                           "unsorted blocks with sync; 64 is the least that ties with 512."));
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
                           mixed_result(Method::worker, {{6.0, 300}})};
  EXPECT_THAT(aiobench::format_table({}, results),
              testing::ContainsRegex("\\| +100 +10 \\| +300 +- +3.00x \\| worker\n"));
  const Json written = Json::parse(aiobench::format_json({}, results));
  const Json expected{{"seconds", 5.2},
                      {"seconds_min", 5.0},
                      {"seconds_max", 5.2},
                      {"operations_per_second", 100},
                      {"operations_per_second_min", 90},
                      {"operations_per_second_max", 110}};
  for (const auto& item : expected.items())
    EXPECT_EQ(written["results"][0].at(item.key()), item.value()) << item.key();
  for (const aiobench::ResultSet& set : {read_back(written), {.points = points_of(results)}}) {
    EXPECT_THAT(findings_of(set).at(0).sentences,
                testing::ElementsAre("worker is 3.0× as fast as sync on cold mixed loads."));
  }
}

TEST(Journal, KeepsTheIntervalsOfARun) {
  const std::string line =
      format_entry(aiobench::RunEntry{1, 4096, mixed_result(Method::sync, {{5, 100}}).median()});
  const auto entry = aiobench::parse_entry(line).value_or(aiobench::SizeEntry());
  EXPECT_EQ(std::get<aiobench::RunEntry>(entry).metrics.intervals.size(), 1);
  EXPECT_EQ(format_entry(std::get<aiobench::RunEntry>(entry)), line);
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
  EXPECT_THAT(page, HasSubstr("&#60;b&#62;`touch ran`.json is 2.0× as fast as a.json on cold seq"));
  EXPECT_THAT(page, HasSubstr("1 configuration skipped: &#60;img"));
  EXPECT_THAT(page, testing::Not(testing::ContainsRegex("<img|<b>|<script|<link")));
  EXPECT_NE(page.find("<svg"), page.rfind("<svg"));
  EXPECT_FALSE(exists(dir / "ran"));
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
