#include "aiobench/report/panels.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "aiobench/base/units.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/formats/columns.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {
namespace {

// Okabe and Ito's, which the colour-blind can tell apart.
std::uint32_t colour_of(pageio::Method method) {
  switch (method) {
    case pageio::Method::sync: return 0xD55E00;
    case pageio::Method::worker: return 0x0072B2;
    case pageio::Method::io_uring: return 0x009E73;
    default: return 0xA0457D;
  }
}

// From pale for the first of `count` to dark for the last.
std::uint32_t shade_of(std::uint32_t colour, std::size_t index, std::size_t count) {
  if (count == 1) return colour;
  const double paleness = 0.5 - (0.8 * static_cast<double>(index) / static_cast<double>(count - 1));
  std::uint32_t shade = 0;
  for (const int shift : {0, 8, 16}) {
    const double part = (colour >> shift) & 0xFF;
    shade |= static_cast<std::uint32_t>(part + (paleness * (paleness > 0 ? 255 - part : part)))
             << shift;
  }
  return shade;
}

std::string words_for(std::string_view key) { return flag_of(key).substr(2); }

Spread scaled(const Spread& seconds, double factor) {
  return {seconds.median * factor, seconds.least * factor, seconds.most * factor};
}

// The points of one workload. With "scan" for the series, those of several.
class Layout {
 public:
  Layout(const Points& points, std::string_view series)
      : points_(points), traits_(points[0]->config.workload->traits), series_(series) {
    std::vector<std::string_view> candidates{"selectivity", "io_concurrency", "prealloc",
                                             "block_size", "clients"};
    if (!traits_.chart_axis.empty()) candidates.insert(candidates.begin(), traits_.chart_axis);
    for (const Parameter& parameter : parameters()) {
      constexpr std::array others{"scan", "cache", "like", "method", "workers", "stop_after"};
      if (std::ranges::count(others, parameter.key) == 0) candidates.push_back(parameter.key);
    }
    const auto along = std::ranges::find_if(candidates, [&](auto key) { return varies(key); });
    if (along != candidates.end()) x_ = *along;
    if (traits_.measures == Measures::iops && x_ == "block_size" && varies("io_concurrency"))
      series_ = "io_concurrency";
    ticks_ = levels_of(points, x_);
    for (const std::string_view key : {"like", "cache"}) captioned_.push_back(key);
    for (const auto& [key, level] : points[0]->levels) {
      if (key != x_ && key != series_ && key != "cache" && varies(key)) captioned_.push_back(key);
    }
  }

  // The same for the points of one panel.
  [[nodiscard]] std::vector<Level> place_of(const Point& point) const {
    std::vector<Level> place;
    place.reserve(captioned_.size());
    for (const std::string_view key : captioned_) place.push_back(point.level(key));
    return place;
  }

  [[nodiscard]] std::string caption_of(const Point& point, const Chart& chart) const {
    std::vector<std::string> parts;
    if (point.config.like_pg18) parts.emplace_back("like pg18");
    if (traits_.cache_states != CacheStates::none) parts.push_back(point.level("cache").label);
    for (const std::string_view key : std::span(captioned_).subspan(2)) {
      if (point.level(key).label != "-")
        parts.push_back(words_for(key) + ' ' + point.level(key).label);
    }
    if (series_ != "method" && !varies("method")) parts.push_back(point.level("method").label);
    std::string plotted = chart.y_label == "ms" ? "time" : chart.y_label;
    if (plotted.starts_with("ms")) plotted.replace(0, 2, "milliseconds");
    plotted[0] = static_cast<char>(std::toupper(plotted[0]));
    return fmt::format("{}, by {}{}{}", plotted, chart.bars ? "method" : chart.x_label,
                       parts.empty() ? "" : ": ", fmt::join(parts, ", "));
  }

  // For one file's points in one panel. Every file gets the same kinds in the same order.
  [[nodiscard]] std::vector<Chart> charts_of(const Points& points) const {
    if (series_ == "scan") {
      return {chart(points, "MiB a second", [](const Point& point) {
        return rate_of(point.pages * static_cast<double>(point.config.block_bytes) / 0x1p20,
                       point.seconds);
      })};
    }
    if (points[0]->level("stop_after").rank > 0) {
      return {chart(points, "reads wasted",
                    [](const Point& point) { return scaled({1, 1, 1}, point.pages_wasted); })};
    }
    if (traits_.measures == Measures::iops) {
      return {chart(points, "thousand requests a second",
                    [](const Point& point) {
                      return rate_of(point.config.blocks / 1e3, point.seconds);
                    }),
              chart(points, "MiB a second", [](const Point& point) {
                return rate_of(
                    point.config.blocks * static_cast<double>(point.config.block_bytes) / 0x1p20,
                    point.seconds);
              })};
    }
    if (traits_.measures == Measures::operations) {
      return {chart(points, "thousand operations a second", [](const Point& point) {
        return rate_of(compared_operations / 1e3, point.seconds);
      })};
    }
    if (traits_.shows_look_ahead && x_ == "io_concurrency" && ticks_[0].label == "0")
      return {speed_up(points)};
    const bool spills = traits_.measures == Measures::spill;
    std::vector charts{chart(points, spills ? "ms to write and read" : "ms",
                             [](const Point& point) { return scaled(point.seconds, 1000); })};
    if (!spills) return charts;
    charts.push_back(chart(points, "ms to read, in the median run", [](const Point& point) {
      return scaled({1000, 1000, 1000}, point.spill.read_seconds);
    }));
    for (const auto& [measure, part] :
         {std::pair("size", &IssuedRequests::sizes), {"distance", &IssuedRequests::distances}}) {
      charts.push_back(histogram(points, "write", &SpillMetrics::writes, measure, part));
      charts.push_back(histogram(points, "read", &SpillMetrics::reads, measure, part));
    }
    return charts;
  }

 private:
  // A parameter that only --like changes does not count.
  [[nodiscard]] bool varies(std::string_view key) const {
    std::set<std::pair<bool, Level>> seen;
    for (const Point* point : points_) seen.emplace(point->config.like_pg18, point->level(key));
    return seen.size() > levels_of(points_, "like").size();
  }

  // A colour for the method, and a shade of it for the point's value of `key` among that method's.
  [[nodiscard]] static Series series_for(const Point& point, const Points& among,
                                         std::string_view key) {
    Points kin = among;
    std::erase_if(kin,
                  [&](const Point* other) { return other->config.method != point.config.method; });
    const std::vector<Level> levels = levels_of(kin, key);
    const auto index =
        static_cast<std::size_t>(std::ranges::find(levels, point.level(key)) - levels.begin());
    return {.name = point.level(key).label,
            .colour = shade_of(colour_of(point.config.method), index, levels.size()),
            .variant = static_cast<int>(index)};
  }

  [[nodiscard]] Chart chart(
      const Points& points, std::string y_label,
      const std::function<std::optional<Spread>(const Point&)>& value_of) const {
    Chart chart{.x_label = x_ == "method" ? "" : words_for(x_),
                .y_label = std::move(y_label),
                .bars = x_ == "method"};
    for (const Level& tick : ticks_) chart.ticks.push_back(tick.label);
    std::map<Level, Series> series;
    for (const Point* point : points) {
      const std::optional<Spread> value = value_of(*point);
      if (!value) continue;
      const auto [place, is_new] = series.try_emplace(point->level(series_));
      if (is_new) place->second = series_for(*point, points, series_);
      if (is_new && series_ == "io_concurrency") place->second.name.insert(0, "concurrency ");
      const auto tick = std::ranges::find(ticks_, point->level(x_)) - ticks_.begin();
      place->second.values[static_cast<std::size_t>(tick)] = *value;
    }
    for (auto& [level, each] : series) chart.series.push_back(std::move(each));
    return chart;
  }

  [[nodiscard]] Chart speed_up(const Points& points) const {
    return chart(points, "speed-up over no look-ahead",
                 [&](const Point& point) -> std::optional<Spread> {
                   const auto base = std::ranges::find_if(points, [&](const Point* other) {
                     return other->config.io_concurrency == 0 &&
                            other->level(series_) == point.level(series_);
                   });
                   if (base == points.end()) return std::nullopt;
                   return rate_of((*base)->seconds.median, point.seconds);
                 });
  }

  // Of the first contender, since the method does not change what is issued.
  [[nodiscard]] Chart histogram(Points points, const char* kind,
                                IssuedRequests SpillMetrics::* requests, const char* measure,
                                Histogram IssuedRequests::* part) const {
    std::set<std::uint64_t> bounds;
    for (const Point* point : points_) {
      for (const auto& [bound, count] : point->spill.*requests.*part) bounds.insert(bound);
    }
    Chart chart{.x_label = fmt::format("{} of the issued {}s (at most)", measure, kind),
                .y_label = fmt::format("% of {}s", kind)};
    for (const std::uint64_t bound : bounds) chart.ticks.push_back(format_size(bound));
    const Level first = levels_of(points, "method")[0];
    std::erase_if(points, [&](const Point* point) { return point->level("method") != first; });
    std::ranges::sort(points, {}, [&](const Point* point) { return point->level(x_); });
    for (const Point* point : points) {
      Series& series = chart.series.emplace_back(series_for(*point, points, x_));
      if (x_ != "method") series.name = words_for(x_) + ' ' + series.name;
      Histogram counts = point->spill.*requests.*part;
      double total = 0;
      for (const auto& [bound, count] : counts) total += static_cast<double>(count);
      for (const std::uint64_t bound : bounds) {
        series.values.emplace(
            series.values.size(),
            scaled({100, 100, 100}, static_cast<double>(counts[bound]) / std::max(total, 1.0)));
      }
    }
    chart.least = 0;
    chart.most = 100;
    return chart;
  }

  const Points& points_;
  const WorkloadTraits& traits_;
  std::string_view x_ = "method";
  std::string_view series_;
  std::vector<Level> ticks_;
  std::vector<std::string_view> captioned_;
};

void share_scale(std::span<Chart* const> charts) {
  if (charts[0]->most > 0) return;  // It has one of its own.
  double least = std::numeric_limits<double>::max();
  double most = 0;
  for (const Chart* chart : charts) {
    for (const Series& series : chart->series) {
      for (const auto& [tick, value] : series.values) {
        least = std::min(least, value.least);
        most = std::max(most, value.most);
      }
    }
  }
  for (Chart* chart : charts) std::tie(chart->least, chart->most) = std::pair(least, most);
}

// Warm times would vanish on the scale of cold ones.
Section with_shared_scales(Section section) {
  std::map<std::pair<Cache, std::string>, std::vector<Chart*>> kinds;
  for (Panel& panel : section.panels) {
    for (Chart& chart : panel.charts) kinds[{panel.cache, chart.y_label}].push_back(&chart);
  }
  for (const auto& [kind, charts] : kinds) share_scale(charts);
  return section;
}

// Each run gets a line. Of many intervals, a tick has the worst of those from its time on.
void add_latencies(Section& section, const ResultSet& set) {
  constexpr std::size_t most_lines = 6;
  constexpr std::size_t most_ticks = 12;
  constexpr std::array<std::uint32_t, most_lines> colours{0x0072B2, 0xD55E00, 0x009E73,
                                                          0xA0457D, 0xE69F00, 0x56B4E9};
  Points runs = set.all();
  std::erase_if(runs, [](const Point* point) { return point->p99_us_by_start.empty(); });
  std::set<double> all_starts;
  for (const Point* run : runs) {
    for (const auto& [start, p99] : run->p99_us_by_start) all_starts.insert(start);
  }
  std::vector<double> ticks;
  const std::size_t step = (all_starts.size() + most_ticks - 1) / most_ticks;
  for (std::size_t count = 0; const double start : all_starts) {
    if (count++ % step == 0) ticks.push_back(start);
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (i % most_lines == 0) {
      Chart chart{.x_label = "seconds", .y_label = "p99, microseconds"};
      for (const double tick : ticks) chart.ticks.push_back(fmt::format("{:g}", tick));
      section.panels.push_back(
          {"Latency of an operation over time, in the median run", {chart}, {set.name}});
    }
    Cells name;
    for (const auto& [key, level] : runs[i]->levels) {
      if (levels_of(runs, key).size() > 1)
        name.push_back(key == "method" ? level.label : words_for(key) + ' ' + level.label);
    }
    Series& line = section.panels.back().charts[0].series.emplace_back(Series{
        fmt::format("{}", fmt::join(name, ", ")), colours.at(i % most_lines), static_cast<int>(i)});
    for (const auto& [start, p99] : runs[i]->p99_us_by_start) {
      Spread& worst = line.values[static_cast<std::size_t>(std::ranges::upper_bound(ticks, start) -
                                                           ticks.begin()) -
                                  1];
      if (p99 > worst.median) worst = {p99, p99, p99};
    }
  }
}

Section section_of(std::span<const ResultSet> sets, const Points& points, std::string_view title,
                   std::string_view series) {
  const std::set<const Point*> wanted(points.begin(), points.end());
  const Layout layout(points, series);
  std::map<std::vector<Level>, std::map<const ResultSet*, Points>> places;
  for (const ResultSet& set : sets) {
    for (const Point& point : set.points) {
      if (wanted.contains(&point)) places[layout.place_of(point)][&set].push_back(&point);
    }
  }
  Section section{std::string(title)};
  for (const auto& [place, of_sets] : places) {
    std::map<std::size_t, Panel> kinds;
    for (const auto& [set, own] : of_sets) {
      std::vector<Chart> charts = layout.charts_of(own);
      for (std::size_t kind = 0; kind < charts.size(); ++kind) {
        if (charts[kind].series.empty() || charts[kind].ticks.empty()) continue;
        kinds[kind].caption = layout.caption_of(*own[0], charts[kind]);
        kinds[kind].cache = own[0]->config.cache;
        kinds[kind].charts.push_back(std::move(charts[kind]));
        kinds[kind].files.push_back(set->name);
      }
    }
    for (auto& [kind, panel] : kinds) section.panels.push_back(std::move(panel));
  }
  return with_shared_scales(std::move(section));
}

Chart chart_of(const MissCurve& curve) {
  Chart chart{.x_label = "pool size",
              .y_label = "misses, % of visits",
              .series = {{"pageio", colour_of(pageio::Method::io_uring)},
                         {"clock sweep", colour_of(pageio::Method::worker), 1}}};
  for (const MissCurve::Size& size : curve.sizes) {
    for (const auto& [series, misses] : {std::pair(0U, size.misses), {1U, size.clock_misses}}) {
      const double percent = 100 * curve.ratio_of(misses);
      chart.series[series].values[chart.ticks.size()] = {percent, percent, percent};
    }
    chart.ticks.push_back(format_size(size.frames * curve.block_bytes));
  }
  return chart;
}

}  // namespace

std::vector<Section> sections_of(std::span<const ResultSet> sets) {
  std::map<Level, Points> by_workload;
  Points samples;
  for (const ResultSet& set : sets) {
    for (const Point& point : set.points) {
      by_workload[point.level("scan")].push_back(&point);
      const bool is_whole = point.level("stop_after").rank == 0 && point.pages > 0;
      if (point.config.workload->traits.shows_look_ahead && is_whole) samples.push_back(&point);
    }
  }
  std::vector<Section> sections;
  Panel curves{"Miss ratio, by the size of the pool"};
  for (const ResultSet& set : sets) {
    if (!set.curve) continue;
    curves.charts.push_back(chart_of(*set.curve));
    curves.files.push_back(set.name);
  }
  if (!curves.charts.empty()) sections.push_back(with_shared_scales({"misses", {curves}}));
  if (levels_of(samples, "scan").size() > 1 && levels_of(samples, "io_concurrency").size() > 1) {
    sections.push_back(section_of(sets, samples, "sorted against unsorted blocks", "scan"));
  }
  for (const auto& [workload, points] : by_workload) {
    sections.push_back(section_of(sets, points, points[0]->config.workload->traits.noun, "method"));
  }
  Section latencies{"latency over time"};
  for (const ResultSet& set : sets) add_latencies(latencies, set);
  if (!latencies.panels.empty()) sections.push_back(with_shared_scales(std::move(latencies)));
  return sections;
}

}  // namespace aiobench
