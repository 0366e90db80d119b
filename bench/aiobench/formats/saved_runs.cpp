#include "aiobench/formats/saved_runs.hpp"

#include <fstream>

#include "aiobench/formats/json_record.hpp"
#include "aiobench/os/output_file.hpp"

namespace aiobench {

SavedRuns::SavedRuns(const Experiment& experiment)
    : path(experiment.directory /
           fmt::format("aiobench-{}-{:016x}.partial", experiment.study,
                       std::hash<std::string>()(experiment.command + PAGEIO_VERSION))) {
  std::ifstream input(path);
  if (!input) return;
  try {
    const ParsedJson document = ParsedJson::parse(input);
    size_bytes = document.at("size").get<std::uint64_t>();
    for (const ParsedJson& record : document.at("results")) {
      Result& result = saved_.emplace_back(Result{.config = {}, .pool_bytes = record.at("pool")});
      for (const ParsedJson& run : record.at("runs")) result.add_run(metrics_in(run));
    }
  } catch (const std::exception& error) {
    fail("{}: it is damaged: {}: delete the file to start again", path.string(), error.what());
  }
}

std::size_t SavedRuns::restore(std::span<Result> results) const {
  std::size_t count = 0;
  for (std::size_t i = 0; i < std::min(results.size(), saved_.size()); ++i) {
    results[i].pool_bytes = saved_[i].pool_bytes;
    for (const Metrics& run : saved_[i].runs) results[i].add_run(run);
    count += saved_[i].runs.size();
  }
  return count;
}

void SavedRuns::save(std::uint64_t bytes, std::span<const Result> results) const {
  Json document{{"size", bytes}, {"results", Json::array()}};
  for (const Result& result : results) {
    Json runs = Json::array();
    for (const Metrics& run : result.runs) runs.push_back(json_of(run));
    document["results"].push_back({{"pool", result.pool_bytes}, {"runs", std::move(runs)}});
  }
  // By way of another name, so that a kill leaves the last round's.
  const std::filesystem::path next = path.parent_path() / ('.' + path.filename().string());
  write_output(next, document.dump());
  rename(next, path);
}

}  // namespace aiobench
