// What the readers of the formats share. Only the sources of this folder include it.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string_view>

#include "aiobench/traces/trace.hpp"

namespace aiobench {

enum class Operation : std::uint8_t { read, write, other };

// Its members throw the cause of a refusal.
class TraceBuilder {
 public:
  explicit TraceBuilder(const TraceOptions& given) : options(given) {}

  // A request of no bytes is skipped.
  void add(std::string_view file, Operation operation, std::uint64_t offset, std::uint64_t bytes);
  void add_block(std::uint64_t block);
  void skip() { ++trace.skipped; }
  // A caveat is kept once, however often it is given.
  void add_caveat(std::string_view caveat);

  const TraceOptions& options;
  Trace trace;

 private:
  void check_room() const;

  std::map<std::string, std::uint32_t, std::less<>> files_;
};

// Takes each line that is not blank, without its padding. It throws the cause of a refusal.
using LineReader = std::function<void(std::string_view)>;

// The first lines that are not blank.
using Head = std::span<const std::string_view>;

// Each gives an empty reader unless the head is of its format, and else sets `Trace::format`.
LineReader iolog_reader(Head head, TraceBuilder& builder);
LineReader strace_reader(Head head, TraceBuilder& builder);
LineReader blkparse_reader(Head head, TraceBuilder& builder);
LineReader table_reader(Head head, TraceBuilder& builder);
// It takes whatever the others do not.
LineReader list_reader(TraceBuilder& builder);

// These remove a word from the line, with the blanks around it.
std::string_view take_first_word(std::string_view& line);
std::string_view take_last_word(std::string_view& line);

// Throws unless the text is a whole number, and its product with `unit` is one too.
std::uint64_t number_in(std::string_view text, std::string_view what, std::uint64_t unit = 1);

bool is_any(std::string_view word, std::initializer_list<std::string_view> words);
bool has_digit(std::string_view text);

// Whether it begins with #, and not with a spreadsheet's error value such as #N/A.
bool is_comment(std::string_view line);

// psql draws a rule under its header, and counts the rows at the end.
bool is_decoration(std::string_view line);

// Its beginning, fit to be shown in a message.
std::string excerpt(std::string_view text);

}  // namespace aiobench
