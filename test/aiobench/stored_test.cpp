// The JSON that earlier releases stored still opens, and today's has all its keys.
#include <set>

#include "aiobench/tool.hpp"

namespace pageio::test {
namespace {

const std::string stored_samples = PROJECT_ROOT "/test/compatibility/stored/";

std::set<std::string> keys_in(const std::string& json) {
  std::set<std::string> keys;
  const auto note_key = [&](int /*depth*/, nlohmann::json::parse_event_t event,
                            const nlohmann::json& parsed) {
    if (event == nlohmann::json::parse_event_t::key) keys.insert(parsed.get<std::string>());
    return true;
  };
  EXPECT_TRUE(nlohmann::json::parse(json, note_key).is_object());
  return keys;
}

TEST_F(Tool, StoredResultsAreReportedAndCompared) {
  ASSERT_EQ(shell("cp -r '" + stored_samples + "'0.? .").status, 0);
  EXPECT_EQ(aiobench("report 0.1/results.json --output=1.html").status, 0);
  for (const std::string title : {"Sequential scans", "Hash spills", "Random reads"})
    EXPECT_THAT(read_text(dir / "1.html"), HasSubstr("<summary>" + title));
  EXPECT_EQ(aiobench("report 0.2/results.json 0.2/misses.json --output=2.html").status, 0);
  EXPECT_THAT(read_text(dir / "2.html"), HasSubstr("clock sweep"));
  EXPECT_EQ(aiobench("compare 0.2/before.json 0.2/after.json --fail-on-regression").status, 0);
  EXPECT_EQ(aiobench("compare 0.2/after.json 0.2/before.json --fail-on-regression").status, 1);
}

TEST_F(Tool, TodaysJsonHasEveryKeyOfTheStoredSamples) {
  write_text(dir / "trace.csv", "0,16,R,a\n16,32,W,a\n0,16,R,b\n");
  const std::string briefly = " --cache=os --method=sync --size=1m --runs=2 --blocks=20";
  for (const auto& [sample, flags] :
       {std::pair("0.1/results.json", "--scan=seq,load,spill-hash,randread --tapes=4" + briefly),
        {"0.2/results.json",
         "--scan=mixed,random --stop-after=5 --duration=20ms --interval=10ms --write-ratio=0.5 "
         "--checkpoint-every=5ms --checkpoint-rate=100MiB" +
             briefly},
        {"0.2/misses.json",
         "misses --trace=trace.csv --trace-columns=offset=1,sectors=2,op=3,file=4 --trace-unit=512 "
         "--trace-writes --pool=50%,1MiB"},
        {"0.2/verify.json", "verify --checksum=crc32c '" + stored_samples + "0.1/postgres.dat'"}}) {
    EXPECT_THAT(keys_in(aiobench(flags + " --format=json").out),
                testing::IsSupersetOf(keys_in(read_text(stored_samples + sample))))
        << sample;
  }
}

}  // namespace
}  // namespace pageio::test
