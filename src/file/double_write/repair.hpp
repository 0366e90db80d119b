// Decides by their content which pages of a file are torn, and repairs those.
//
// After a crash, anybody may have restored, replaced or rewritten the file, and the copies are then
// stale. So a whole page is never changed, and one page of another file stops the whole repair.
#pragma once

#include "file/double_write/chain.hpp"
#include "file/double_write/file_copies.hpp"

namespace pageio::detail::double_write {

struct Evidence {
  SharedFile& copies;
  const Chain& chain;
  const Trace& trace;
  bool has_other_inode;  // It is known not to be the one that crashed, but may be a copy of that.
};

// It adds to the file's lists of repaired and of doubtful blocks, and to its suspects. It does not
// sync the file, and can be interrupted at any point and run again. Without `may_write`, a page
// that could be repaired is an error.
Result<void> repair(const Scratch& scratch, const Evidence& evidence, FileCopies& file,
                    const std::string& path, std::uint64_t file_bytes, bool may_write);

}  // namespace pageio::detail::double_write
