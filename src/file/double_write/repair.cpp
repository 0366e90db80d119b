#include "file/double_write/repair.hpp"

#include <algorithm>
#include <unordered_map>

#include "checksum/checksum.hpp"
#include "io/move_pages.hpp"

namespace pageio::detail::double_write {
namespace {

struct BlockRun {
  BlockNumber first;
  BlockNumber end;
};

// The blocks below `block_count` that have entries, in order.
std::vector<BlockRun> runs_of(std::vector<Entry> entries, BlockNumber block_count) {
  std::ranges::sort(entries, {}, &Entry::first);
  std::vector<BlockRun> runs;
  for (const Entry& entry : entries) {
    if (entry.first >= block_count) break;
    if (runs.empty() || runs.back().end < entry.first) runs.push_back({entry.first, entry.first});
    runs.back().end = std::max(runs.back().end, std::min(entry.end, block_count));
  }
  return runs;
}

class Repair {
 public:
  Repair(const FileCopies& copies, const IoTarget& target, const RepairContext& context)
      : home_(copies.home), target_(target), context_(context) {
    for (const Entry& entry : copies.entries) {
      if (entry.kind == Entry::Kind::copy) newest_[entry.first] = &entry;
    }
  }

  // They must fit in the scratch space.
  Result<void> check(BlockRun run) {
    const auto place_of = [&](std::size_t page) {
      return context_.scratch.pages() + (page * target_.page_bytes);
    };
    const IoError io_error =
        move_pages(context_.io, IoOperation::read, target_, run.first * target_.page_bytes,
                   run.end - run.first, place_of);
    if (io_error) return error(io_error.code(), run.first);
    for (BlockNumber block = run.first; block < run.end; ++block) {
      if (home_.checksum.verify(page_at(place_of(block - run.first)), home_.first_block + block))
        continue;
      if (auto replaced = replace(block, place_of(block - run.first)); !replaced) return replaced;
    }
    return {};
  }

 private:
  Result<void> replace(BlockNumber block, std::uint64_t place) {
    if (!context_.may_write) {
      return error(
          Errc::corrupt_page, block,
          "the page was torn by a crash: open the file for writing once, which repairs it");
    }
    const std::span<std::byte> page = page_at(place);
    if (const auto copy = newest_.find(block); copy != newest_.end()) {
      if (const IoError io_error = context_.records.read_copy(*copy->second, place))
        return error(io_error.code(), block);
      if (crc32c_of(page) != copy->second->value) return {};
      home_.checksum.stamp(page, home_.first_block + block);
    } else {
      std::ranges::fill(page, std::byte{0});
    }
    const IoError io_error =
        move_pages(context_.io, IoOperation::write, target_, block * target_.page_bytes, 1,
                   [&](std::size_t /*page*/) { return place; });
    return io_error ? error(io_error.code(), block) : Result<void>();
  }

  [[nodiscard]] std::span<std::byte> page_at(std::uint64_t place) const {
    return context_.scratch.memory.subspan(place, target_.page_bytes);
  }

  [[nodiscard]] Error error(std::error_code code, BlockNumber block,
                            std::string detail = {}) const {
    return context_.io.explain(code, {.operation = "repair",
                                      .path = context_.path,
                                      .block = block,
                                      .detail = std::move(detail)});
  }

  const Home& home_;
  const IoTarget& target_;
  const RepairContext& context_;
  std::unordered_map<BlockNumber, const Entry*> newest_;
};

}  // namespace

Result<void> repair(const FileCopies& copies, IoTarget target, const RepairContext& context) {
  target.checksum = Checksum::none();  // We check and stamp with the one that the copies name.
  const BlockNumber step = max_header_bytes / target.page_bytes;
  Repair work(copies, target, context);
  for (const auto [first, end] : runs_of(copies.entries, context.block_count)) {
    for (BlockNumber block = first; block < end; block += step) {
      if (auto checked = work.check({block, std::min(block + step, end)}); !checked) return checked;
    }
  }
  return {};
}

}  // namespace pageio::detail::double_write
