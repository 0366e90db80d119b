// The text that `kv load` reads and `kv scan` writes: a key, a tab and a value on each line.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "node.hpp"

namespace kv {

// Takes any line ending, a byte-order mark and blank lines. All else belongs to a key or a value.
class PairReader {
 public:
  explicit PairReader(std::istream& input) : input_(*input.rdbuf()) {}

  // Valid until the next call. Nothing at the end. Throws at a line that is no pair.
  std::optional<std::pair<std::string_view, std::string_view>> next() {
    while (read_line()) {
      std::string_view line = line_;
      if (line_number_ == 1 && line.starts_with(byte_order_mark)) line.remove_prefix(3);
      if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
      const std::size_t tab = line.find('\t');
      if (tab == std::string_view::npos) throw std::runtime_error("there is no tab after the key");
      return std::pair(line.substr(0, tab), line.substr(tab + 1));
    }
    return std::nullopt;
  }

  [[nodiscard]] std::uint64_t line_number() const { return line_number_; }

 private:
  static constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  static constexpr std::size_t max_line_bytes = 4 * (max_key_bytes + max_value_bytes);

  bool read_line() {
    line_.clear();
    ++line_number_;
    for (int c = input_.sbumpc(); c != std::char_traits<char>::eof(); c = input_.sbumpc()) {
      if (c == '\r' && input_.sgetc() == '\n') continue;
      if (c == '\r' || c == '\n') return true;
      if (c == '\0') throw std::runtime_error("this is binary or UTF-16: save it as UTF-8");
      if (line_.size() == max_line_bytes) throw std::runtime_error("the line is far too long");
      line_ += static_cast<char>(c);
    }
    return !line_.empty();
  }

  std::streambuf& input_;
  std::string line_;
  std::uint64_t line_number_ = 0;
};

}  // namespace kv
