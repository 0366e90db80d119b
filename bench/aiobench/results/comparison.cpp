#include "aiobench/results/comparison.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace aiobench {
namespace {

using Verdict = Comparison::Verdict;

constexpr double error_rate = 0.05;

// The mean of one setting's log ratios, and the variance of that mean.
struct LogRatio {
  double mean = 0;
  double variance = 0;
  double pairs = 0;
};

double mean_log(std::span<const double> times) {
  double sum = 0;
  for (const double time : times) sum += std::log(time);
  return sum / static_cast<double>(times.size());
}

LogRatio log_ratio_of(const PairedTimes& setting) {
  const std::size_t pairs = std::min(setting.times.size(), setting.base.size());
  // A lone time may be an old file's median, which belongs to no round.
  if (pairs == 1) return {.mean = mean_log(setting.base) - mean_log(setting.times), .pairs = 1};
  std::vector<double> logs(pairs);
  for (std::size_t i = 0; i < pairs; ++i) logs[i] = std::log(setting.base[i] / setting.times[i]);
  const auto [mean, variance] = boost::math::statistics::mean_and_sample_variance(logs);
  return {mean, variance / static_cast<double>(pairs), static_cast<double>(pairs)};
}

Verdict verdict_of(Comparison::Interval interval, double drift) {
  if (interval.least >= 1 / margin && interval.most <= margin) return Verdict::same;
  if (interval.least > drift) return Verdict::faster;
  if (interval.most < 1 / drift) return Verdict::slower;
  return Verdict::too_noisy;
}

}  // namespace

// Settings may differ in their noise and in their number of runs, so the degrees of freedom of
// their sum are Welch and Satterthwaite's. For one setting, that is its pairs less one.
Comparison compare(std::span<const PairedTimes> settings, Correction correction) {
  const auto count = static_cast<double>(settings.size());
  double mean = 0;
  double variance = 0;
  double for_freedom = 0;
  bool has_spread = !settings.empty();
  for (const PairedTimes& setting : settings) {
    const LogRatio ratio = log_ratio_of(setting);
    has_spread &= ratio.pairs > 1;
    mean += ratio.mean / count;
    variance += ratio.variance;
    for_freedom += ratio.variance * ratio.variance / std::max(ratio.pairs - 1, 1.0);
  }
  Comparison comparison{.speed = std::exp(mean), .settings = settings.size()};
  if (!has_spread) return comparison;

  const boost::math::students_t distribution(for_freedom > 0 ? variance * variance / for_freedom
                                                             : 1);
  const double tail =
      error_rate / 2 / static_cast<double>(correction.comparisons * correction.looks);
  const double half_width = quantile(complement(distribution, tail)) * std::sqrt(variance) / count;
  comparison.interval = {std::exp(mean - half_width), std::exp(mean + half_width)};
  comparison.verdict = verdict_of(*comparison.interval, correction.drift);
  return comparison;
}

std::string name_of(Verdict verdict) {
  return std::array{"faster", "slower", "same", "too noisy"}.at(static_cast<std::size_t>(verdict));
}

std::string interval_text(const Comparison& comparison) {
  const std::optional<Comparison::Interval>& interval = comparison.interval;
  if (!interval) return "-";
  return interval->most < 100 ? fmt::format("{:.2f}-{:.2f}", interval->least, interval->most)
                              : "very wide";
}

bool Ranking::is_decided() const {
  return std::ranges::count(best_against, Verdict::too_noisy, &Comparison::verdict) == 0;
}

// The data choose the best, so any pair might have been compared, and all of them count.
Ranking rank(std::size_t contenders, std::size_t looks,
             const std::function<std::vector<PairedTimes>(std::size_t, std::size_t)>& times_of) {
  const Correction correction{std::max<std::size_t>(contenders * (contenders - 1) / 2, 1), looks};
  Ranking ranking;
  for (std::size_t other = 1; other < contenders; ++other) {
    if (compare(times_of(other, ranking.best), correction).speed > 1) ranking.best = other;
  }
  for (std::size_t other = 0; other < contenders; ++other) {
    ranking.best_against.push_back(other == ranking.best
                                       ? Comparison{Verdict::same}
                                       : compare(times_of(ranking.best, other), correction));
  }
  return ranking;
}

Ranking rank(std::span<const std::vector<double>> contenders, std::size_t looks) {
  return rank(contenders.size(), looks, [&](std::size_t a, std::size_t b) {
    return std::vector{PairedTimes{contenders[a], contenders[b]}};
  });
}

bool may_stop(std::size_t rounds, bool is_decided) {
  return rounds >= planned_looks.back() ||
         (is_decided && std::ranges::count(planned_looks, rounds) > 0);
}

}  // namespace aiobench
