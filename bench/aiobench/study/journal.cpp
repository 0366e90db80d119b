#include "aiobench/study/journal.hpp"

#include <fstream>

#include "aiobench/base/errors.hpp"

namespace aiobench {

Journal::Journal(const Experiment& experiment) {
  std::string identity =
      fmt::format("{} {} {} {} {} {}", PAGEIO_VERSION, experiment.size_bytes, experiment.runs,
                  experiment.adds_runs, experiment.seed, experiment.trace.string());
  const TraceColumns columns = experiment.trace_options.columns.value_or(TraceColumns());
  identity +=
      fmt::format(" {} {} {} {} {} {}", columns.offset, columns.size, columns.sectors, columns.op,
                  columns.file, experiment.trace_options.unit_bytes.value_or(0));
  for (const std::filesystem::path& file : experiment.files) identity += file;
  for (const Config& config : experiment.configs) identity += format_config(config);
  path_ = experiment.directory / fmt::format("aiobench-{}-{:016x}.partial", experiment.study,
                                             std::hash<std::string>()(identity));

  std::ifstream lines(path_);
  try {
    for (std::string line; std::getline(lines, line);) {
      if (auto entry = parse_entry(line)) entries_.push_back(*std::move(entry));
    }
  } catch (const std::exception& error) {
    fail("{}: an entry is damaged: {}: delete the file to start again", path_.string(),
         error.what());
  }
}

std::uint64_t Journal::begin(std::uint64_t proposed) const {
  if (entries_.empty()) {
    append(format_entry(SizeEntry{proposed}));
    return proposed;
  }
  const auto* first = std::get_if<SizeEntry>(&entries_.front());
  return first != nullptr ? first->size_bytes : proposed;
}

std::size_t Journal::restore(std::span<Result> results) const {
  std::size_t count = 0;
  for (const JournalEntry& entry : entries_) {
    const auto* run = std::get_if<RunEntry>(&entry);
    if (run == nullptr || run->index >= results.size()) continue;
    results[run->index].pool_bytes = run->pool_bytes;
    results[run->index].add_run(run->metrics);
    ++count;
  }
  return count;
}

void Journal::add(std::size_t index, const Result& result, const Metrics& run) const {
  append(format_entry(RunEntry{index, result.pool_bytes, run}));
}

void Journal::append(const std::string& line) const {
  // The newline comes first, to end a line that was cut short.
  if (!(std::ofstream(path_, std::ios::app) << '\n' << line << std::flush))
    fail_with_errno(path_, "write");
}

}  // namespace aiobench
