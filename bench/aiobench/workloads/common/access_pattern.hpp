// The blocks that clients visit, listed before the clock starts.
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
  std::vector<bool> writes{};  // For each visit of a trace, client after client.
  std::uint64_t distinct_pages = 0;
  std::uint64_t file_pages = 0;
  std::uint64_t seed = 0;  // For a workload that draws its blocks as it runs.
};

// What a pattern is made from, beside the configuration.
struct PatternSource {
  std::uint64_t pages;  // Of the file.
  std::uint64_t seed;
  std::span<const pageio::BlockNumber> trace{};  // Empty without --trace.
};

// Calls `visits_of(client)` for each client.
template <class VisitsOf>
std::vector<Visits> for_each_client(const Config& config, VisitsOf visits_of) {
  std::vector<Visits> all;
  all.reserve(config.clients);
  for (std::uint32_t client = 0; client < config.clients; ++client)
    all.emplace_back(visits_of(client));
  return all;
}

// These give each client an equal, consecutive part.
std::vector<Visits> share_out_file(const Config& config, std::uint64_t pages);
std::vector<Visits> share_out_list(const Config& config,
                                   std::span<const pageio::BlockNumber> blocks);

// `count` different blocks, or all if the file has fewer, in ascending order.
BlockList sample_blocks(std::uint64_t count, std::uint64_t pages, std::uint64_t seed);

// Ranges are taken not to overlap anything else.
std::uint64_t count_distinct_pages(std::span<const Visits> clients, std::uint64_t file_pages);

}  // namespace aiobench
