#include "aiobench/traces/pages.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>

#include "aiobench/base/errors.hpp"

namespace aiobench {
namespace {

using FilePage = std::pair<std::uint32_t, std::uint64_t>;

std::uint64_t last_page_of(const Trace::Request& request, std::uint64_t block_bytes) {
  return (request.offset + request.bytes - 1) / block_bytes;
}

std::uint64_t count_visits(const Trace& trace, std::uint64_t block_bytes) {
  std::uint64_t visits = trace.numbers.size();
  for (const Trace::Request& request : trace.requests) {
    visits += last_page_of(request, block_bytes) - (request.offset / block_bytes) + 1;
    if (visits > max_trace_visits) fail("a trace may visit at most {} pages", max_trace_visits);
  }
  return visits;
}

// `files` has the file of each block, or is empty if there is only one.
void pack(BlockList& blocks, std::span<const std::uint32_t> files, std::uint64_t block_bytes) {
  // First each page gets a number in the order of its first visit, so that only the different ones
  // need be sorted.
  std::vector<std::pair<FilePage, std::uint64_t>> different;
  {
    boost::unordered_flat_map<FilePage, std::uint64_t> numbers;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = numbers.try_emplace({files.empty() ? 0 : files[i], blocks[i]}, numbers.size())
                      .first->second;
    }
    different.assign(numbers.begin(), numbers.end());
  }
  std::ranges::sort(different);

  const std::uint64_t longest_step = (pageio::StreamOptions().max_gap_bytes / block_bytes) + 2;
  BlockList packed(different.size());
  FilePage before = different[0].first;
  std::uint64_t block = 0;
  for (const auto& [page, number] : different) {
    block += page.first == before.first ? std::min(page.second - before.second, longest_step)
                                        : longest_step;
    packed[number] = block;
    before = page;
  }
  for (pageio::BlockNumber& each : blocks) each = packed[each];
}

}  // namespace

TracePages pages_of(const Trace& trace, std::uint64_t block_bytes, std::uint64_t file_pages) {
  const std::uint64_t visits = count_visits(trace, block_bytes);
  TracePages pages{.blocks = trace.numbers, .writes = std::vector<bool>(visits)};
  pages.blocks.reserve(visits);
  std::vector<std::uint32_t> files;
  for (const Trace::Request& request : trace.requests) {
    const std::uint64_t last = last_page_of(request, block_bytes);
    for (std::uint64_t page = request.offset / block_bytes; page <= last; ++page) {
      pages.writes[pages.blocks.size()] = request.is_write != 0;
      pages.blocks.push_back(page);
      if (trace.files > 1) files.push_back(request.file);
    }
  }
  pages.is_packed = trace.files > 1 || std::ranges::max(pages.blocks) >= file_pages;
  if (pages.is_packed) pack(pages.blocks, files, block_bytes);
  pages.last_block = std::ranges::max(pages.blocks);
  return pages;
}

}  // namespace aiobench
