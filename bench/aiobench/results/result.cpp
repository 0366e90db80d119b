#include "aiobench/results/result.hpp"

#include <algorithm>
#include <utility>

namespace aiobench {

void Result::add_run(Metrics run) {
  const auto place =
      std::ranges::upper_bound(runs, run.compared_seconds(), {}, &Metrics::compared_seconds);
  runs.insert(place, std::move(run));
  status = Status::ok;
}

Spread Result::seconds() const {
  const auto [shortest, longest] = std::ranges::minmax_element(runs, {}, &Metrics::seconds);
  return {median().seconds, shortest->seconds, longest->seconds};
}

Spread Result::compared_seconds() const {
  return {median().compared_seconds(), runs.front().compared_seconds(),
          runs.back().compared_seconds()};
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
