#include "sorter.hpp"

#include <algorithm>
#include <cstdint>
#include <queue>
#include <span>
#include <utility>

namespace external_sort {
namespace {

using namespace pageio;

// Fewer, and a merge could not read ahead.
constexpr std::size_t blocks_for_each_run = 4;

// On a tape, a line follows its length.
void write_line(Tape& tape, std::string_view line) {
  const std::uint64_t length = line.size();
  tape.append(std::as_bytes(std::span(&length, 1))).value();
  tape.append(std::as_bytes(std::span(line))).value();
}

bool read_line(Tape& tape, std::string& line) {
  std::uint64_t length = 0;
  if (tape.read(std::as_writable_bytes(std::span(&length, 1))).value() == 0) return false;
  line.resize(length);
  tape.read(std::as_writable_bytes(std::span(line))).value();
  return true;
}

}  // namespace

Sorter::Sorter(const std::filesystem::path& directory, std::size_t memory_bytes)
    : line_memory_bytes_(memory_bytes / 4 * 3),
      max_merge_width_(memory_bytes / 4 / (blocks_for_each_run * TapeSetOptions().block_bytes)),
      tapes_(TapeSet::open({.directory = directory, .memory_bytes = memory_bytes / 4}).value()) {
  // Neither is ever reallocated, so views stay valid.
  text_.reserve(line_memory_bytes_ / 4 * 3);
  lines_.reserve(line_memory_bytes_ / 4 / sizeof(std::string_view));
}

void Sorter::add(std::string_view line) {
  if (line.size() > text_.capacity()) {
    runs_.push_back(write_run([&](const Output& output) { output(line); }));
    return;
  }
  if (text_.size() + line.size() > text_.capacity() || lines_.size() == lines_.capacity()) {
    runs_.push_back(write_run([&](const Output& output) { drain(output); }));
  }
  text_ += line;
  lines_.push_back(std::string_view(text_).substr(text_.size() - line.size()));
}

void Sorter::drain(const Output& output) {
  std::ranges::sort(lines_);
  std::ranges::for_each(lines_, output);
  lines_.clear();
  text_.clear();
}

Sorter::Run Sorter::write_run(const std::function<void(const Output&)>& produce) const {
  Run run{tapes_.create_tape().value()};
  produce([&](std::string_view line) {
    write_line(run.tape, line);
    run.longest_line = std::max(run.longest_line, line.size());
  });
  run.tape.rewind(TapeReading::once).value();  // It holds no memory until it is read.
  return run;
}

void Sorter::finish(const Output& output) {
  if (runs_.empty()) {
    drain(output);
    return;
  }
  runs_.push_back(write_run([&](const Output& to_tape) { drain(to_tape); }));
  text_.shrink_to_fit();
  lines_.shrink_to_fit();

  // A pass writes into the blocks that it has just read, so the file hardly grows.
  std::vector<Run> group = take_runs_to_merge();
  for (; !runs_.empty(); group = take_runs_to_merge()) {
    runs_.push_back(write_run([&](const Output& to_tape) { merge(group, to_tape); }));
  }
  merge(group, output);
}

// As many as there is memory for, with a line of each in hand.
std::vector<Sorter::Run> Sorter::take_runs_to_merge() {
  std::vector<Run> group;
  for (std::size_t bytes = 0; !runs_.empty(); runs_.pop_front()) {
    bytes += runs_.front().longest_line;
    if (group.size() >= 2 && (group.size() >= max_merge_width_ || bytes > line_memory_bytes_))
      break;
    group.push_back(std::move(runs_.front()));
  }
  return group;
}

void Sorter::merge(std::vector<Run>& runs, const Output& output) {
  std::vector<std::string> heads(runs.size());
  const auto comes_later = [&](std::size_t a, std::size_t b) { return heads[a] > heads[b]; };
  std::priority_queue<std::size_t, std::vector<std::size_t>, decltype(comes_later)> unfinished(
      comes_later);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (read_line(runs[i].tape, heads[i])) unfinished.push(i);
  }
  while (!unfinished.empty()) {
    const std::size_t least = unfinished.top();
    unfinished.pop();
    output(heads[least]);
    if (read_line(runs[least].tape, heads[least])) unfinished.push(least);
  }
}

}  // namespace external_sort
