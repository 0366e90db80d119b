#include "aiobench/results/result.hpp"

#include <algorithm>
#include <utility>

namespace aiobench {

void Result::add_run(Metrics run) {
  runs.push_back(std::move(run));
  status = Status::ok;
}

const Metrics& Result::median() const {
  return *std::ranges::find(runs, spread_of(compared_times()).median, &Metrics::compared_seconds);
}

Spread Result::seconds() const {
  const auto [shortest, longest] = std::ranges::minmax_element(runs, {}, &Metrics::seconds);
  return {median().seconds, shortest->seconds, longest->seconds};
}

std::vector<double> Result::compared_times() const {
  std::vector<double> times(runs.size());
  std::ranges::transform(runs, times.begin(), &Metrics::compared_seconds);
  return times;
}

std::string_view name_of(Result::Status status) {
  switch (status) {
    case Result::Status::pending: return "pending";
    case Result::Status::ok: return "ok";
    case Result::Status::skipped: return "skipped";
    case Result::Status::failed: break;
  }
  return "failed";
}

ExitStatus exit_status_of(std::span<const Result> results) {
  const auto any = [&](Result::Status status) {
    return std::ranges::count(results, status, &Result::status) > 0;
  };
  return any(Result::Status::ok) && !any(Result::Status::failed) ? success : failure;
}

}  // namespace aiobench
