// What the double-write file holds for one file, and what decides which of its writes need a copy.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "file/double_write/record_file.hpp"

namespace pageio::detail::double_write {

// The entries that a `retire` entry leaves.
std::vector<Entry> without_retired(std::span<const Entry> entries,
                                   std::span<const Entry> retirements);

// The entries without those copies that a later one has replaced.
std::vector<Entry> without_replaced(std::span<const Entry> entries);

// Blocks that hold zeros on the disk. It may forget some, which then get copies as any others.
class UnwrittenBlocks {
 public:
  [[nodiscard]] bool contains(BlockNumber block) const;
  void remove(BlockNumber block);
  void add_all_from(BlockNumber first);

  // A `zeros` entry for each run of them between `first` and `end`.
  [[nodiscard]] std::vector<Entry> as_entries(BlockNumber first, BlockNumber end) const;

 private:
  std::map<BlockNumber, BlockNumber> first_by_end_;
};

// DoubleWrite's mutex guards it, except as noted.
struct FileCopies {
  // `retire` entries for the records before `before`, that spare the blocks which may be torn.
  [[nodiscard]] std::vector<Entry> retirements(std::uint64_t before) const;

  Home home;
  std::vector<Entry> entries{};      // Those that hold, the oldest first.
  bool has_unknown_entries = false;  // An append that failed may have left some.
  bool has_had_copies = false;       // Since the retired ones were last erased.

  // The rest is for a file that is open for writing.
  const IoTarget* target = nullptr;
  os::Atomic<bool>* sync_failed = nullptr;
  UnwrittenBlocks unwritten{};
  // The stretches whose unwritten blocks have a `zeros` entry.
  std::set<std::uint64_t> announced{};
  RecordFile::Position synced_before{};  // The file's own sync mutex guards this.
  // Blocks whose last write failed, and may have torn them. DoubleWrite's other mutex guards this.
  std::set<BlockNumber> torn{};
  os::Atomic<bool> has_torn{false};
};

}  // namespace pageio::detail::double_write
