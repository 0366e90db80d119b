// What the names and the numbers in a table of requests mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace aiobench {

struct ColumnName {
  enum class Role : std::uint8_t { none, offset, size, op, file };

  // From such as "offset_kb", "Size (sectors)" or "DiskNumber".
  static ColumnName of(std::string_view name, std::uint64_t page_bytes);

  Role role = Role::none;
  std::optional<std::uint64_t> unit_bytes{};  // If the name has one.
  bool has_unknown_word = false;              // It may be a unit.
};

// The bytes that a cell stands for, as psql, pandas or a spreadsheet writes it: 8192, 8192.0, 8,192
// or 8.192e+03. It throws the cause of a refusal.
std::uint64_t bytes_in(std::string_view cell, char separator, std::string_view what,
                       std::uint64_t unit_bytes);

}  // namespace aiobench
