#include "file/double_write/file_copies.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

namespace pageio::detail::double_write {
namespace {

// First writes in random order cut the unwritten blocks into ever more runs.
constexpr std::size_t max_unwritten_runs = 1024;

}  // namespace

// The retirements ascend and do not overlap. An entry that one covers in part is cut.
std::vector<Entry> without_retired(std::span<const Entry> entries,
                                   std::span<const Entry> retirements) {
  std::vector<Entry> left;
  for (Entry rest : entries) {
    for (auto each = std::ranges::upper_bound(retirements, rest.first, {}, &Entry::end);
         each != retirements.end() && each->first < rest.end; ++each) {
      if (rest.record >= each->value) continue;
      if (rest.first < each->first) left.emplace_back(rest).end = each->first;
      rest.first = std::min(each->end, rest.end);
    }
    if (rest.first < rest.end) left.push_back(rest);
  }
  return left;
}

std::vector<Entry> without_replaced(std::span<const Entry> entries) {
  std::vector<Entry> left;
  std::unordered_set<BlockNumber> copied;
  for (const Entry& entry : std::views::reverse(entries)) {
    if (entry.kind != Entry::Kind::copy || copied.insert(entry.first).second) left.push_back(entry);
  }
  std::ranges::reverse(left);
  return left;
}

bool UnwrittenBlocks::contains(BlockNumber block) const {
  const auto run = first_by_end_.upper_bound(block);
  return run != first_by_end_.end() && run->second <= block;
}

void UnwrittenBlocks::remove(BlockNumber block) {
  if (!contains(block)) return;
  const auto run = first_by_end_.upper_bound(block);
  const BlockNumber first = std::exchange(run->second, block + 1);
  if (run->second == run->first) first_by_end_.erase(run);
  if (first < block) first_by_end_.emplace(block, first);
  if (first_by_end_.size() > max_unwritten_runs) first_by_end_.erase(first_by_end_.begin());
}

void UnwrittenBlocks::add_all_from(BlockNumber first) {
  const auto run = first_by_end_.lower_bound(first);
  if (run != first_by_end_.end()) first = std::min(first, run->second);
  first_by_end_.erase(run, first_by_end_.end());
  first_by_end_.emplace(past_any_block, first);
}

std::vector<Entry> UnwrittenBlocks::as_entries(BlockNumber first, BlockNumber end) const {
  std::vector<Entry> entries;
  for (auto run = first_by_end_.upper_bound(first); run != first_by_end_.end() && run->second < end;
       ++run) {
    entries.push_back(
        {Entry::Kind::zeros, std::max(run->second, first), std::min(run->first, end)});
  }
  return entries;
}

std::vector<Entry> FileCopies::retirements(std::uint64_t before) const {
  std::vector<Entry> all;
  BlockNumber first = 0;
  for (const BlockNumber block : torn) {
    if (first < block) all.push_back({Entry::Kind::retire, first, block, before});
    first = block + 1;
  }
  all.push_back({Entry::Kind::retire, first, past_any_block, before});
  return all;
}

}  // namespace pageio::detail::double_write
