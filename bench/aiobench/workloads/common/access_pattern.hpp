// The blocks that scans visit. docs/aiobench.md describes the table that they model.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "aiobench/config/config.hpp"

namespace aiobench {

using BlockList = std::vector<pageio::BlockNumber>;
using Visits = std::variant<pageio::BlockRange, BlockList>;

struct AccessPattern {
  std::vector<Visits> clients;
  std::uint64_t distinct_pages = 0;
  std::uint64_t file_pages = 0;
};

struct SyntheticTable {
  Dataset dataset;
  std::uint64_t seed;
  std::uint64_t pages;
  std::uint64_t block_bytes;

  [[nodiscard]] std::uint64_t rows() const;
  [[nodiscard]] double key(std::uint64_t row) const;
  [[nodiscard]] pageio::BlockNumber page_of(std::uint64_t row) const;

  // `count` rows from the `first` on, in the order of their keys and then their numbers. It needs
  // memory for those rows, not for the table.
  [[nodiscard]] std::vector<std::uint64_t> rows_in_key_order(std::uint64_t first,
                                                             std::uint64_t count) const;
};

// For a file of `pages` pages. `trace` is used by Scan::trace.
AccessPattern make_pattern(const Config& config, std::uint64_t pages, std::uint64_t seed,
                           std::span<const pageio::BlockNumber> trace = {});

}  // namespace aiobench
