#include "aiobench/workloads/common/access_pattern.hpp"

#include "aiobench/base/random.hpp"

namespace aiobench {
namespace {

pageio::BlockRange share_of(std::uint64_t total, const Config& config, std::uint32_t client) {
  return pageio::BlockRange::between(total * client / config.clients,
                                     total * (client + 1) / config.clients);
}

}  // namespace

std::vector<Visits> share_out_file(const Config& config, std::uint64_t pages) {
  return for_each_client(config,
                         [&](std::uint32_t client) { return share_of(pages, config, client); });
}

std::vector<Visits> share_out_list(const Config& config,
                                   std::span<const pageio::BlockNumber> blocks) {
  return for_each_client(config, [&](std::uint32_t client) {
    const pageio::BlockRange part = share_of(blocks.size(), config, client);
    return BlockList(blocks.data() + part.first(), blocks.data() + part.end());
  });
}

BlockList sample_blocks(std::uint64_t count, std::uint64_t pages, std::uint64_t seed) {
  BlockList blocks;
  for (std::uint64_t block = 0; block < pages && blocks.size() < count; ++block) {
    if (random_bits(seed, block) % (pages - block) < count - blocks.size()) blocks.push_back(block);
  }
  return blocks;
}

std::uint64_t count_distinct_pages(std::span<const Visits> clients, std::uint64_t file_pages) {
  std::uint64_t count = 0;
  std::vector<bool> visited;
  for (const Visits& visits : clients) {
    if (const auto* range = std::get_if<pageio::BlockRange>(&visits)) {
      count += range->end() - range->first();
      continue;
    }
    visited.resize(file_pages);
    for (const pageio::BlockNumber block : std::get<BlockList>(visits)) {
      if (!visited[block]) ++count;
      visited[block] = true;
    }
  }
  return count;
}

}  // namespace aiobench
