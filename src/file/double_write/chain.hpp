// Reads the records of a double-write file of either format, and keeps what still holds.
#pragma once

#include "file/double_write/shared_file.hpp"

namespace pageio::detail::double_write {

// What the records say of one file, the oldest first. It has no retirements.
struct Trace {
  Home home;
  std::vector<Entry> entries{};
};

struct Chain {
  Superblock superblock;
  std::vector<Trace> traces{};
  std::uint64_t last_record = 0;  // A power cut may have torn this one.
  bool is_damaged = false;        // Records are missing, so any copy may be stale.
};

// Nothing if the file has none that is whole.
Result<std::optional<Superblock>> read_superblock(const Scratch& scratch, SharedFile& file,
                                                  std::uint64_t file_bytes);
// The file's target must have the superblock's size of page.
Result<Chain> read_chain(const Scratch& scratch, SharedFile& file, std::uint64_t file_bytes,
                         const Superblock& superblock);

}  // namespace pageio::detail::double_write
