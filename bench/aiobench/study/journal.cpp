#include "aiobench/study/journal.hpp"

#include <fstream>

#include "aiobench/base/errors.hpp"

namespace aiobench {

Journal::Journal(const Experiment& experiment) {
  std::string identity =
      fmt::format("{} {} {} {} {} {}", PAGEIO_VERSION, experiment.size_bytes, experiment.runs,
                  experiment.seed, experiment.file.string(), experiment.trace.string());
  for (const Config& config : experiment.configs) identity += to_json(config).dump();
  path_ = experiment.directory / fmt::format("aiobench-{}-{:016x}.partial", experiment.study,
                                             std::hash<std::string>()(identity));

  std::ifstream lines(path_);
  for (std::string line; std::getline(lines, line);) {
    Json entry = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (entry.is_object()) entries_.push_back(std::move(entry));
  }
}

std::uint64_t Journal::begin(std::uint64_t proposed) const {
  if (!entries_.empty()) return entries_[0].value("size", proposed);
  append({{"size", proposed}});
  return proposed;
}

std::size_t Journal::restore(std::span<Result> results) const {
  std::size_t count = 0;
  for (const Json& entry : entries_) {
    const std::size_t index = entry.value("index", results.size());
    if (index >= results.size()) continue;
    results[index].pool_bytes = entry.at("pool");
    results[index].add_run(entry.at("figures"));
    ++count;
  }
  return count;
}

void Journal::add(std::size_t index, const Result& result, const Json& figures) const {
  append({{"index", index}, {"pool", result.pool_bytes}, {"figures", figures}});
}

void Journal::append(const Json& entry) const {
  // The newline comes first, to end a line that was cut short.
  if (!(std::ofstream(path_, std::ios::app) << '\n' << entry << std::flush))
    fail_with_errno(path_, "write");
}

}  // namespace aiobench
