// Traces that users supply, in any of the formats that docs/reference/aiobench.md lists.
#pragma once

#include <cstdint>
#include <filesystem>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "aiobench/base/units.hpp"

namespace aiobench {

inline constexpr std::uint64_t max_trace_bytes = std::uint64_t{4} << 30;
inline constexpr std::uint64_t max_trace_visits = std::uint64_t{1} << 27;

// Where a table of requests has what. They count from 1, and 0 stands for none.
struct TraceColumns {
  // From text such as "offset=5,size=6,op=4". Nothing if that is not valid.
  static std::optional<TraceColumns> parse(std::string_view text);

  std::size_t offset = 0;
  std::size_t size = 0;     // In bytes.
  std::size_t sectors = 0;  // The size again, for tables that count it in sectors.
  std::size_t op = 0;
  std::size_t file = 0;
};

struct TraceOptions {
  std::optional<TraceColumns> columns{};
  std::optional<std::uint64_t> unit_bytes{};  // Of the offsets in a table or a list.
  bool keeps_writes = false;
  std::uint64_t page_bytes = 8192;  // For a table that counts in pages.
};

// It has either numbers or requests, and is never empty.
struct Trace {
  struct Request {
    std::uint64_t offset;
    std::uint32_t bytes;
    std::uint32_t file : 31;  // From 0, in the order in which the files appear.
    std::uint32_t is_write : 1;
  };

  std::string format{};                  // In words, such as "strace's output".
  std::vector<std::uint64_t> numbers{};  // The blocks of a list.
  std::vector<Request> requests{};
  std::uint64_t files = 1;
  std::vector<std::string> file_names{};  // As the trace has them.
  std::uint64_t writes = 0;               // Whether they were kept or not.
  std::uint64_t skipped = 0;              // All that is not among the requests.
  std::vector<std::string> caveats{};     // What the user should know about how it was read.
};

// It finds the format from the first lines. Any format may have a byte-order mark and any line
// ending. It throws at what it cannot read, naming `name` and the line.
Trace parse_trace(std::istream& input, const std::string& name, const TraceOptions& options = {});

// The path "-" is standard input.
Trace read_trace(const std::filesystem::path& path, const TraceOptions& options = {});

// What was read and what was left out, for the user. It has no sentences for a plain list.
std::vector<std::string> notes_on(const Trace& trace, const TraceOptions& options);

}  // namespace aiobench
