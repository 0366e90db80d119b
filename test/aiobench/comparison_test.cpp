// The rule for comparisons, and the procedures that use it, on seeded noise.
#include <random>

#include "aiobench/advice/tune.hpp"
#include "aiobench/config/sweep.hpp"
#include "aiobench/formats/advice.hpp"
#include "aiobench/tool.hpp"

namespace pageio::test {
namespace {

using aiobench::Advice;
using aiobench::Comparison;
using Verdict = Comparison::Verdict;

Comparison compared(std::vector<double> times, std::vector<double> base,
                    aiobench::Correction correction = {}) {
  return compare(std::array{aiobench::PairedTimes{std::move(times), std::move(base)}}, correction);
}

// The log ratios are 0, ln 2 and ln 4. With two degrees of freedom, the tables give t = 4.3027 for
// 5%, and 9.9248 for 1%.
TEST(Comparing, TheIntervalIsStudentsOnPairedLogRatios) {
  for (const auto& [comparisons, t] : {std::pair(std::size_t{1}, 4.3027), {5, 9.9248}}) {
    const Comparison comparison =
        compared({10, 100, 1000}, {10, 200, 4000}, {.comparisons = comparisons});
    EXPECT_DOUBLE_EQ(comparison.speed, 2);
    EXPECT_NEAR(std::log2(comparison.interval.value_or(Comparison::Interval()).most),
                1 + (t / std::sqrt(3)), 1e-4);
  }
}

TEST(Comparing, ThereAreThreeOutcomesAndOneRunDecidesNothing) {
  EXPECT_EQ(compared({103, 210, 52}, {637, 1290, 320}).verdict, Verdict::faster);
  EXPECT_EQ(compared({637, 1290, 320}, {103, 210, 52}).verdict, Verdict::slower);
  EXPECT_EQ(compared({100, 201, 50}, {103, 205, 52}).verdict, Verdict::same);
  EXPECT_EQ(compared({103, 900, 100}, {637, 600, 650}).verdict, Verdict::too_noisy);
  EXPECT_EQ(compared({103}, {637}).verdict, Verdict::too_noisy);
  EXPECT_EQ(compared({100}, {100}).verdict, Verdict::too_noisy);
}

TEST(Comparing, RunsThatDidNotTakeTurnsMustClearTheMargin) {
  EXPECT_EQ(compared({100, 100, 100}, {112, 115, 118}).verdict, Verdict::faster);
  EXPECT_EQ(compared({100, 100, 100}, {112, 115, 118}, {.drift = aiobench::margin}).verdict,
            Verdict::too_noisy);
}

class Noise {
 public:
  explicit Noise(std::uint64_t seed) : random_(seed) {}
  double around(double seconds) { return seconds * factor_(random_); }

 private:
  std::mt19937_64 random_;
  std::normal_distribution<double> factor_{1, 0.1};
};

// As a study goes about one setting. The first contender's time is divided by `factor`.
aiobench::Ranking rank_adaptively(std::size_t contenders, double factor, std::uint64_t seed) {
  Noise noise(seed);
  std::vector<std::vector<double>> times(contenders);
  for (std::size_t rounds = 1;; ++rounds) {
    for (std::size_t i = 0; i < contenders; ++i)
      times[i].push_back(noise.around(i == 0 ? 1 / factor : 1));
    aiobench::Ranking ranking = aiobench::rank(times, aiobench::adaptive_looks);
    if (aiobench::may_stop(rounds, ranking.is_decided())) return ranking;
  }
}

TEST(Comparing, AStudyErrsAtMostOnceIn20AndFindsAFactorOfOneAndAHalf9TimesIn10) {
  constexpr int trials = 400;
  for (const std::size_t contenders : {2U, 4U, 15U}) {
    int errors = 0;
    int finds = 0;
    for (std::uint64_t seed = 0; seed < trials; ++seed) {
      errors += int{std::ranges::any_of(rank_adaptively(contenders, 1, seed).best_against,
                                        &Comparison::is_different)};
      const aiobench::Ranking ranking = rank_adaptively(contenders, 1.5, seed);
      finds +=
          int{ranking.best == 0 && std::ranges::all_of(std::span(ranking.best_against).subspan(1),
                                                       &Comparison::is_different)};
    }
    EXPECT_LE(errors, trials / 20) << contenders;
    EXPECT_GE(finds, trials * 9 / 10) << contenders;
  }
}

// `seconds_of` gives the true times of the two scans.
Advice tuned(std::uint64_t seed,
             const std::function<std::array<double, 2>(const aiobench::Config&)>& seconds_of,
             bool has_time = true) {
  Advice advice{
      .defaults = aiobench::expand({{"like", "pg18"}, {"method", "worker"}, {"scan", "seq"}})[0],
      .scans = {"seq", "bitmap"}};
  Noise noise(seed);
  int calls = 0;
  const auto time_scans =
      [&](const aiobench::Config& config) -> std::optional<std::vector<double>> {
    if (!has_time && ++calls > 6) return std::nullopt;
    const auto [seq, bitmap] = seconds_of(config);
    return std::vector{noise.around(seq), noise.around(bitmap)};
  };
  choose_settings(advice, time_scans, aiobench::now() + std::chrono::hours(1));
  return advice;
}

TEST(Tuning, ItLeavesEqualSettingsAloneAndFindsAFactorOfOneAndAHalf) {
  constexpr int trials = 200;
  int errors = 0;
  int finds = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    errors += int{tuned(seed, [](const auto& /*config*/) {
                    return std::array{1.0, 1.0};
                  }).outcome == Advice::Outcome::change};
    const Advice advice = tuned(seed, [](const aiobench::Config& config) {
      const double seconds = config.method == Method::worker && config.workers == 12 ? 1 : 1.5;
      return std::array{seconds, seconds};
    });
    finds += int{advice.settings.workers == 12 && advice.settings.io_concurrency == 16};
  }
  EXPECT_LE(errors, trials / 20);
  EXPECT_GE(finds, trials * 9 / 10);
}

TEST(Tuning, AGainOnOneScanDoesNotBuyALossOnAnother) {
  const Advice advice = tuned(1, [](const aiobench::Config& config) {
    return config.method == Method::io_uring ? std::array{2.0, 1 / 3.5} : std::array{1.0, 1.0};
  });
  EXPECT_EQ(advice.settings.method, Method::worker);
}

TEST(Tuning, WithTooFewRunsItIsInconclusive) {
  const Advice advice = tuned(
      1,
      [](const aiobench::Config& config) {
        return std::array{1.0, config.workers == 3 ? 2.0 : 1.0};
      },
      false);
  EXPECT_THAT(format_text({}, advice), testing::AllOf(testing::StartsWith("It is inconclusive"),
                                                      testing::Not(HasSubstr("Recommended"))));
  EXPECT_EQ(nlohmann::json::parse(format_json({}, advice))["outcome"], "inconclusive");
}

TEST(Tuning, ItSaysWhichOfPostgresSettingsNeedARestart) {
  const Advice advice = tuned(1, [](const aiobench::Config& config) {
    const double seconds =
        (config.method == Method::io_uring ? 1 : 2) * (config.io_concurrency >= 32 ? 1 : 2);
    return std::array{seconds, seconds};
  });
  EXPECT_THAT(
      format_text({}, advice),
      testing::AllOf(
          HasSubstr(
              "  ALTER SYSTEM SET io_method = 'io_uring';  -- needs a restart\n  -- io_workers = 3 "
              "is the default\n"
              "  ALTER SYSTEM SET effective_io_concurrency = '64';  -- needs only a reload\n"),
          HasSubstr("4 clients, parallel query")));
}

TEST(Tuning, AdviceThatLosesUnderLoadIsOverturned) {
  const Advice advice = tuned(1, [](const aiobench::Config& config) {
    const bool gains = (config.method == Method::sync) != config.parallel_query;
    const double of_others = gains ? 1 : 4;
    const double seconds = config.method == Method::worker ? 2 : of_others;
    return std::array{seconds, seconds};
  });
  EXPECT_NE(advice.settings.method, Method::sync);
}

TEST(Tuning, AMethodThatWinsOnlyAtDepthIsFound) {
  const Advice advice = tuned(1, [](const aiobench::Config& config) {
    const double seconds = config.method == Method::io_uring && config.io_concurrency >= 64 ? 1 : 2;
    return std::array{seconds, seconds};
  });
  EXPECT_EQ(advice.settings.method, Method::io_uring);
}

}  // namespace
}  // namespace pageio::test
