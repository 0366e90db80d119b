// Repairs the torn pages of a file that is being opened.
#pragma once

#include "file/double_write/file_copies.hpp"

namespace pageio::detail::double_write {

struct RepairContext {
  Io& io;
  RecordFile& records;
  Scratch scratch;
  const std::string& path;  // Of the file, for errors.
  BlockNumber block_count;
  bool may_write;  // If not, a torn page is an error.
};

// Looks at each block that has an entry, and replaces one that fails its checksum by its newest
// copy, or by zeros if it has none. If that copy is damaged, the page stays as it is, because an
// older one would be stale. It does not sync. It can be interrupted at any point and run again.
Result<void> repair(const FileCopies& copies, IoTarget target, const RepairContext& context);

}  // namespace pageio::detail::double_write
