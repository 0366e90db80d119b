// A double-write file that this pool writes. It knows nothing of what the entries mean.
//
// Records are appended to one half until the caller turns to the other, whose old records are then
// overwritten. Each header has the checksum of the one before, so neither those nor what a failed
// append has left can pass for a record.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "file/double_write/shared_file.hpp"

namespace pageio::detail::double_write {

// Not thread-safe. Only `create` allocates, but for a larger file, which then fails to grow.
class RecordFile {
 public:
  // A page of the shared memory that goes into a record.
  struct Copy {
    std::uint64_t memory_offset;
    std::uint64_t file_id;
    bool is_bulk = false;
  };

  // It makes the name durable, and reserves some room. Root gives the file to `owner`.
  static Result<std::unique_ptr<RecordFile>> create(Context& context, const Scratch& scratch,
                                                    const std::filesystem::path& first,
                                                    std::optional<unsigned> owner,
                                                    std::uint64_t first_number);

  RecordFile(Context& context, std::filesystem::path path, os::Descriptor descriptor, bool is_first)
      : file(context.io, std::move(path), std::move(descriptor), is_first), context_(context) {}

  [[nodiscard]] std::uint64_t next_number() const { return next_.number; }
  // `end` is the number after that of a file's last record with entries.
  [[nodiscard]] bool has_entries(std::uint64_t end) const { return end > first_number_; }
  void note_entries_of(const os::FileIdentity& home, std::uint64_t end);

  // These concern the present half.
  [[nodiscard]] std::uint64_t used_pages() const { return used_pages_; }
  [[nodiscard]] std::uint64_t half_pages() const { return half_pages_; }
  // Recovery could not mark many more.
  [[nodiscard]] bool has_many_files() const { return files_in_half_ > max_marked_files / 4; }

  IoError grow() { return resize(2 * half_pages_, /*with_spare=*/true); }
  void turn_to_other_half();

  // Without `durably`, the record is not synced, and the next one takes its place. It must not be
  // in the chain for good, because a later sync that failed could lose it.
  IoError append(const Scratch& scratch, HeaderWriter& header, std::span<const Copy> copies,
                 bool durably);

  // Overwrites the file's copies with zeros, as far as the disk allows.
  void wipe(const Scratch& scratch, std::uint64_t file_id);

  SharedFile file;

 private:
  Result<void> start(const Scratch& scratch, std::uint64_t first_number);
  IoError resize(std::uint64_t half_pages, bool with_spare);
  std::uint64_t zeros_after(std::uint64_t record_pages);

  Context& context_;
  Link next_;
  std::uint64_t first_number_ = 0;
  std::uint32_t half_ = 0;
  std::uint64_t half_start_ = 0;  // A record's number.
  std::size_t files_in_half_ = 0;
  std::uint64_t used_pages_ = 0;
  std::array<std::uint64_t, 2> written_pages_{};  // Of each half, ever.
  std::uint64_t half_pages_ = 0;
  bool size_is_durable_ = false;
  std::vector<std::uint64_t>
      owners_;  // For each page of the file, the id of its copy's file, or 0.
};

}  // namespace pageio::detail::double_write
