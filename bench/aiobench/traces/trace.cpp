#include "aiobench/traces/trace.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/traces/format.hpp"

namespace aiobench {
namespace {

using namespace std::string_view_literals;

// The text is read in pieces, of which the first decides the format.
constexpr std::size_t piece_bytes = std::size_t{1} << 20;
constexpr std::size_t max_line_bytes = 16 * piece_bytes;

[[noreturn]] void fail_too_large(const std::string& name) {
  fail("{}: a trace may have at most {}", name, format_size(max_trace_bytes));
}

void refuse_packed(std::string_view start, const std::string& name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> programs{
      {{"\x1F\x8B", "gzip -dc"},
       {"\x28\xB5\x2F\xFD", "zstd -dc"},
       {"\xFD\x37zXZ", "xz -dc"},
       {"BZh", "bzip2 -dc"},
       {"\x04\x22\x4D\x18", "lz4 -dc"},
       {"PK\x03\x04", "unzip -p"}}};
  for (const auto& [magic, program] : programs) {
    if (start.starts_with(magic))
      fail("{}: this is compressed: use {} FILE | aiobench ... --trace=-", name, program);
  }
  if (start.starts_with("\x07tae"sv))
    fail("{}: this is blktrace's binary: use blkparse -i FILE | aiobench ... --trace=-", name);
}

// Reads a text in pieces that end with a line.
class Pieces {
 public:
  Pieces(std::istream& input, const std::string& name) : input_(input), name_(name) {}

  // It is valid until the next call, and empty at the end.
  std::string_view next() {
    text_.erase(0, given_);
    do {
      read_more();
      // A carriage return at the very end may be half of a line's ending.
      given_ = input_.eof() ? text_.size() : text_.find_last_of("\r\n", text_.size() - 2) + 1;
    } while (given_ == 0 && !input_.eof());
    if (given_ > 0 && text_[given_ - 1] == '\r' && text_[given_] == '\n') ++given_;
    return std::string_view(text_).substr(0, given_);
  }

 private:
  void read_more() {
    const std::size_t kept = text_.size();
    if (kept > max_line_bytes)
      fail("{}: a line may have at most {}", name_, format_size(max_line_bytes));
    text_.resize(kept + piece_bytes);
    input_.read(&text_[kept], piece_bytes);
    if (input_.bad()) fail_with_errno(name_, "read");
    text_.resize(kept + static_cast<std::size_t>(input_.gcount()));
    if (total_ == 0) refuse_packed(text_, name_);
    if (text_.find('\0', kept) != std::string::npos)
      fail("{}: this is binary or UTF-16, not plain text: save it as UTF-8", name_);
    total_ += text_.size() - kept;
    if (total_ > max_trace_bytes) fail_too_large(name_);  // A pipe has no size to check beforehand.
  }

  std::istream& input_;
  const std::string& name_;
  std::string text_;
  std::size_t given_ = 0;
  std::uint64_t total_ = 0;
};

// Files that were joined can have a byte-order mark on any line.
std::string_view take_line(std::string_view& text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const std::string_view line(
      text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return trim(line);
}

LineReader reader_for(std::string_view text, TraceBuilder& builder) {
  std::vector<std::string_view> head;
  while (!text.empty()) {
    if (const std::string_view line = take_line(text); !line.empty()) head.push_back(line);
  }
  if (builder.options.columns) return table_reader(head, builder);
  for (const auto reader_if : {iolog_reader, strace_reader, blkparse_reader}) {
    LineReader reader = reader_if(head, builder);
    if (!reader) continue;
    if (builder.options.unit_bytes)
      fail<UsageError>("--trace-unit does not apply to {}", builder.trace.format);
    return reader;
  }
  LineReader reader = table_reader(head, builder);
  return reader ? reader : list_reader(builder);
}

// Of the bytes that the requests ask for, the largest first.
std::string shares_of_files(const Trace& trace) {
  constexpr std::size_t most_shown = 8;
  std::vector<std::pair<double, std::size_t>> files(trace.files);
  double total = 0;
  for (const Trace::Request& request : trace.requests) {
    files[request.file] = {files[request.file].first + request.bytes, std::size_t{request.file}};
    total += request.bytes;
  }
  std::ranges::sort(files, std::greater());
  std::string text = "the files' shares of its bytes:";
  for (const auto& [bytes, file] : std::span(files).first(std::min(files.size(), most_shown))) {
    const std::string_view name = trace.file_names[file];
    text += fmt::format("\n  {:5.1f}%  {}", 100 * bytes / total,
                        excerpt(name.substr(name.size() - std::min<std::size_t>(name.size(), 40))));
  }
  return files.size() > most_shown
             ? fmt::format("{}\n  and {} more", text, files.size() - most_shown)
             : text;
}

}  // namespace

Trace parse_trace(std::istream& input, const std::string& name, const TraceOptions& options) {
  TraceBuilder builder(options);
  Pieces pieces(input, name);
  std::string_view text = pieces.next();
  LineReader read_line;
  try {
    read_line = reader_for(text, builder);
  } catch (const UsageError&) {
    throw;
  } catch (const std::runtime_error& cause) {
    fail("{}: {}", name, cause.what());
  }
  for (std::uint64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    try {
      if (!line.empty()) read_line(line);
    } catch (const std::runtime_error& cause) {
      const bool is_quoted = cause.what()[0] == '\'';
      fail("{} line {}: {}{}", name, number,
           is_quoted ? "" : '\'' + excerpt(line) + "': ", cause.what());
    }
    if (text.empty()) text = pieces.next();
  }
  const Trace& trace = builder.trace;
  if (!trace.numbers.empty() || !trace.requests.empty()) return std::move(builder.trace);
  if (trace.format.empty()) fail("{}: the trace has no block numbers", name);
  std::string hints = trace.writes > 0 ? ": --trace-writes takes its writes" : "";
  for (const std::string& caveat : trace.caveats) hints += "; " + caveat;
  fail("{}: as {}, it has no reads, and {}{}", name, trace.format,
       format_count(trace.skipped, "other operation"), hints);
}

Trace read_trace(const std::filesystem::path& path, const TraceOptions& options) {
  if (path == "-") return parse_trace(std::cin, "standard input", options);
  std::error_code no_size;
  if (const auto bytes = std::filesystem::file_size(path, no_size);
      !no_size && bytes > max_trace_bytes) {
    fail_too_large(path);
  }
  std::ifstream input(path, std::ios::binary);
  if (!input) fail_with_errno(path, "open");
  return parse_trace(input, path, options);
}

std::vector<std::string> notes_on(const Trace& trace, const TraceOptions& options) {
  std::vector<std::string> notes;
  if (trace.requests.empty()) return notes;
  const std::uint64_t writes = options.keeps_writes ? trace.writes : 0;
  notes.push_back(fmt::format("the trace is {}: taking {}{}{}, and skipping {}", trace.format,
                              format_count(trace.requests.size() - writes, "read"),
                              writes > 0 ? " and " + format_count(writes, "write") : "",
                              trace.files > 1 ? fmt::format(" of {} files", trace.files) : "",
                              format_count(trace.skipped, "other operation")));
  if (trace.writes > writes)
    notes.push_back(
        fmt::format("--trace-writes would take its {} too", format_count(trace.writes, "write")));
  if (trace.files > 1) notes.push_back(shares_of_files(trace));
  notes.insert(notes.end(), trace.caveats.begin(), trace.caveats.end());
  return notes;
}

}  // namespace aiobench
