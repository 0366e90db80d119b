#include "aiobench/results/result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace aiobench {
namespace {

constexpr double min_real_difference = 1.03;

Json microseconds(const pageio::LatencyHistogram& latency, double share) {
  if (latency.count() == 0) return {};
  return std::chrono::duration<double, std::micro>(latency.quantile(share)).count();
}

Json buckets_of(const Log2Histogram& histogram) {
  Json buckets = Json::array();
  for (std::size_t n = 0; n < histogram.size(); ++n) {
    if (histogram[n] == 0) continue;
    buckets.push_back({{"up_to_bytes", (std::uint64_t{1} << n) / 2}, {"requests", histogram[n]}});
  }
  return buckets;
}

Json spill_figures(const std::optional<SpillFigures>& of_run) {
  const SpillFigures spill = of_run.value_or(SpillFigures());
  Json figures{{"write_seconds", spill.writing.count()},
               {"read_seconds", spill.reading.count()},
               {"file_peak_bytes", spill.file_peak_bytes},
               {"memory_peak_bytes", spill.memory_peak_bytes},
               {"issued_read_sizes", buckets_of(spill.reads.sizes)},
               {"issued_read_distances", buckets_of(spill.reads.distances)},
               {"issued_write_sizes", buckets_of(spill.writes.sizes)},
               {"issued_write_distances", buckets_of(spill.writes.distances)}};
  return of_run ? figures : blanked(figures);
}

double seconds_in(const Json& figures) { return figures.at("seconds"); }

}  // namespace

Json blanked(Json object) {
  for (Json& value : object) value = nullptr;
  return object;
}

bool Spread::ties_with(const Spread& other) const {
  return (least <= other.most && other.least <= most) ||
         std::max(median, other.median) <= min_real_difference * std::min(median, other.median);
}

Spread mean_of(std::span<const Spread> spreads) {
  Spread mean{1, 1, 1};
  for (const Spread& spread : spreads) {
    for (const auto part : {&Spread::median, &Spread::least, &Spread::most}) {
      mean.*part *= std::pow(spread.*part, 1 / static_cast<double>(spreads.size()));
    }
  }
  return mean;
}

Json figures_of(const Measurement& run) {
  const auto each_second = [&](auto amount) {
    return amount == 0 ? 0.0 : static_cast<double>(amount) / run.wall.count();
  };
  const Seconds in_flight = run.read_latency.total() + run.write_latency.total();
  Json figures{{"seconds", run.wall.count()},
               {"pages", run.hits + run.misses},
               {"hits", run.hits},
               {"misses", run.misses},
               {"reads", run.reads},
               {"bytes_read", run.bytes_read},
               {"iops", each_second(run.reads + run.writes)},
               {"bytes_per_second", each_second(run.bytes_read + run.bytes_written)},
               {"mean_depth", each_second(in_flight.count())},  // Little's law.
               {"pages_offloaded", run.pages_offloaded},
               {"workers_peak", run.workers_peak},
               {"cpu_seconds", run.cpu.count()},
               {"caller_cpu_seconds", run.caller_cpu.count()},
               {"latency_p50_us", microseconds(run.read_latency, 0.5)},
               {"latency_p99_us", microseconds(run.read_latency, 0.99)},
               {"stall_seconds", run.spill ? Json() : Json(run.stall.count())},
               {"writes", run.writes},
               {"bytes_written", run.bytes_written},
               {"write_stalls", run.spill ? Json() : Json(run.write_stalls)},
               {"write_latency_p50_us", microseconds(run.write_latency, 0.5)},
               {"write_latency_p99_us", microseconds(run.write_latency, 0.99)},
               {"checkpoint_seconds", run.checkpoint.count()},
               {"resident_before", run.resident_before ? Json(*run.resident_before) : Json()}};
  figures.update(spill_figures(run.spill));
  figures["effective_method"] = pageio::to_string(run.method);
  figures["digest"] = fmt::format("{:016x}", run.digest);
  return figures;
}

void Result::add_run(Json figures) {
  const auto place = std::ranges::upper_bound(runs, seconds_in(figures), {}, seconds_in);
  runs.insert(place, std::move(figures));
  status = Status::ok;
}

Spread Result::seconds() const {
  return {seconds_in(median()), seconds_in(runs.front()), seconds_in(runs.back())};
}

}  // namespace aiobench
