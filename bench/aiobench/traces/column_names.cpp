#include "aiobench/traces/column_names.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/traces/format.hpp"

namespace aiobench {
namespace {

// In lower case. A capital after a small letter begins a word, except in such as KiB and kB.
std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words(1);
  unsigned char last = 0;
  for (const char each : name) {
    const auto letter = static_cast<unsigned char>(each);
    const bool is_in_unit = letter == 'B' && parse_size("1" + words.back() + 'b');
    if (std::isalnum(letter) == 0 ||
        (std::isupper(letter) != 0 && std::islower(last) != 0 && !is_in_unit))
      words.emplace_back();
    if (std::isalnum(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    last = letter;
  }
  std::erase(words, "");
  return words;
}

std::optional<std::uint64_t> unit_named(const std::string& word, std::uint64_t page_bytes) {
  if (is_any(word, {"byte", "bytes", "nbytes"})) return 1;
  if (is_any(word, {"kilobytes", "kbytes"})) return 1024;
  if (is_any(word, {"sector", "sectors", "nsectors", "lba"})) return sector_bytes;
  if (is_any(word, {"page", "pages", "block", "blocks", "nblocks", "npages", "blk", "blkno",
                    "blocknum", "relblocknumber", "pageno"}))
    return page_bytes;
  const std::optional<std::uint64_t> size = parse_size(has_digit(word) ? word : "1" + word);
  return size > 0U ? size : std::nullopt;
}

bool has_groups_of_three(std::string_view number, char mark) {
  const std::size_t first = number.find(mark);
  if (first == 0 || first > 3 || number[0] == '0') return false;
  for (std::size_t at = first; at < number.size(); ++at) {
    if ((number[at] == mark) != ((at - first) % 4 == 0)) return false;
  }
  return (number.size() - first) % 4 == 0;
}

// Without the marks between groups of digits, and with a point for a decimal mark.
std::string in_plain_form(std::string text, char separator, bool may_have_fraction) {
  for (const char* space : {"'", "\u00A0", "\u202F"})
    boost::algorithm::replace_all(text, space, " ");
  if (has_groups_of_three(std::string_view(text).substr(0, text.find_first_of(".,")), ' '))
    std::erase(text, ' ');
  const bool has_points = separator == ',' || separator == '|';  // As its decimal marks.
  for (const char mark : {',', '.'}) {
    const std::string_view whole =
        std::string_view(text).substr(0, text.find(mark == ',' ? '.' : ','));
    if (!has_groups_of_three(whole, mark)) continue;
    const bool is_lone = whole.size() == text.size() && std::ranges::count(text, mark) == 1;
    if (is_lone && mark == '.' && has_points) break;
    if (is_lone && !has_points && (may_have_fraction || text.ends_with("000")))
      fail("'{}' may have a decimal mark or a mark for thousands: save the numbers without either",
           excerpt(text));
    std::erase(text, mark);
    break;
  }
  std::ranges::replace(text, ',', '.');
  return text;
}

}  // namespace

ColumnName ColumnName::of(std::string_view name, std::uint64_t page_bytes) {
  ColumnName found;
  // By itself, "sector" is an offset, and "sectors" or "sector_count" a size.
  bool is_place = false;
  bool is_amount = false;
  bool has_file = false;
  for (const std::string& word : words_in(name)) {
    if (is_any(word, {"offset", "off", "pos", "position", "address", "addr"})) {
      found.role = Role::offset;
    } else if (is_any(word, {"size", "len", "length"})) {
      found.role = Role::size;
    } else if (is_any(word, {"op", "opcode", "operation", "type", "iotype", "rw", "rwbs", "write",
                             "iswrite"})) {
      found.role = Role::op;
    } else if (is_any(word, {"file", "filename", "path", "fd", "device", "dev", "disk", "volume",
                             "asu", "host", "hostname", "relfilenode", "relname", "relation", "rel",
                             "table", "tablename"})) {
      has_file = true;
    } else if (const std::optional<std::uint64_t> unit = unit_named(word, page_bytes)) {
      found.unit_bytes = unit;
      is_amount |= word.ends_with('s');
      is_place = !word.ends_with('s') && !parse_size("1" + word);
    } else if (word == "count") {
      is_amount = true;
    } else if (!is_any(word, {"io", "req", "request", "start", "in", "of", "no", "num", "number",
                              "id", "name", "logical"})) {
      found.has_unknown_word = true;
    }
  }
  // The size of a block is in bytes.
  if (found.role == Role::size && is_place) found.unit_bytes.reset();
  if (found.role != Role::none || found.has_unknown_word) return found;
  if (has_file) found.role = Role::file;
  if (is_place) found.role = Role::offset;
  if (is_amount && found.unit_bytes) found.role = Role::size;
  return found;
}

std::uint64_t bytes_in(std::string_view cell, char separator, std::string_view what,
                       std::uint64_t unit_bytes) {
  if (parse_count(cell)) return number_in(cell, what, unit_bytes);
  const std::string text = in_plain_form(std::string(cell), separator, unit_bytes > 1);
  if (parse_count(text)) return number_in(text, what, unit_bytes);
  const double bytes = parse_number(text).value_or(-1) * static_cast<double>(unit_bytes);
  if (bytes < 0 || bytes > 0x1p53 || bytes != std::floor(bytes))
    fail("the {}, '{}', is not a whole number from 0", what, excerpt(cell));
  // A spreadsheet shows a long number with three digits, and saves what it shows.
  if (text.find('E') != std::string::npos)
    fail("the {}, '{}', has been rounded by a spreadsheet: format its column as a number", what,
         excerpt(cell));
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace aiobench
