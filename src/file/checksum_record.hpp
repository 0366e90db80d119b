// Remembers with a file how its pages are checksummed. docs/reference/formats.md has the format.
//
// A writer with other settings would spoil each page that it changed, so it is refused. But the
// record stays with the inode when a backup is copied over the file, and a writer can be wrong
// about a file that has no record yet. So the pages have the last word: a record is made only if
// they do not contradict it, and counts only if they bear it out.
#pragma once

#include <pageio/checksum.hpp>
#include <pageio/result.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace pageio::detail {

struct ChecksumRecord {
  // Nothing unless `text` is what `to_text` gives for a valid record.
  static std::optional<ChecksumRecord> from_text(const std::string& text);
  [[nodiscard]] std::string to_text() const;  // Empty without a checksum.

  Checksum checksum{};
  BlockNumber first_block = 0;
  std::uint32_t page_bytes = 0;
};

// For a file that is being opened for writing with `wanted`. Fails with: invalid_argument, unless
// `is_change`, or the errno of a read.
Result<void> check_and_record(int descriptor, const std::string& path, ChecksumRecord wanted,
                              bool is_change);

}  // namespace pageio::detail
