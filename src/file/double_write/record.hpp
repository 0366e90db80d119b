// Decides what a record must say before a page may be written.
#pragma once

#include "file/double_write/file_copies.hpp"
#include "file/double_write/record_file.hpp"

namespace pageio::detail::double_write {

// Finds out what the file holds under pages that were overwritten without being read. Only a
// checksum could do without that. It blocks on I/O, and does not allocate.
void learn_stored_versions(Context& context, const Scratch& scratch,
                           std::span<const PageWrite> writes);

// A record that is being filled. The caller has the pipeline's mutex. It does not allocate. Each
// `add` gives false, and changes nothing, if the record has no room.
class Record {
 public:
  // `copies` has room for all the pages that can be staged.
  Record(Context& context, const Scratch& scratch, RecordFile& file, std::uint64_t room_pages,
         std::vector<RecordFile::Copy>& copies);

  bool add(const PageWrite& write);
  // All that is known of the page, with its copy. The caller has the mutex of the suspects.
  bool add(FileCopies& file, const SuspectPage& suspect);
  bool add_retirement(const FileCopies& file, BlockNumber first, std::uint64_t before);

  HeaderWriter header;

 private:
  [[nodiscard]] bool fits(std::size_t header_bytes, bool has_copy) const;
  bool begin(FileCopies& file, std::size_t entries, bool has_copy);
  bool announce(FileCopies& file, BlockNumber block);

  Context& context_;
  const Scratch& scratch_;
  RecordFile& file_;
  const std::uint64_t room_pages_;
  std::vector<RecordFile::Copy>& copies_;
};

}  // namespace pageio::detail::double_write
