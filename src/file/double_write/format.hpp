// The bytes of a double-write file. docs/reference/formats.md specifies them.
#pragma once

#include <pageio/checksum.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "checksum/page_version.hpp"

namespace pageio::detail::double_write {

inline constexpr std::uint32_t format_version = 2;
inline constexpr std::size_t superblock_bytes = 48;
// Recovery marks each file that it has dealt with, in two bytes between these offsets.
inline constexpr std::uint64_t marks_offset = std::uint64_t{4} << 10;
inline constexpr std::uint64_t records_offset = std::uint64_t{64} << 10;
inline constexpr std::size_t max_marked_files = (records_offset - marks_offset) / 2;
inline constexpr std::uint64_t min_half_pages = 8;
inline constexpr std::size_t header_start_bytes = 24;
inline constexpr std::size_t max_header_bytes = std::size_t{512} << 10;
inline constexpr std::size_t max_record_bytes = max_header_bytes + (std::size_t{16} << 20);
inline constexpr BlockNumber past_any_block = std::numeric_limits<BlockNumber>::max();

// The two halves take turns in stretches that double in length, so that both grow with the file.
std::uint64_t offset_of(std::uint32_t half, std::uint64_t page, std::uint64_t page_bytes);

// The size of a file with such halves. Spare room may follow them.
std::uint64_t size_for(std::uint64_t half_pages, std::uint64_t page_bytes);
std::uint64_t spare_bytes(std::uint64_t page_bytes);
std::uint64_t without_spare_room(std::uint64_t file_bytes, std::uint64_t page_bytes);
bool is_regular_size(std::uint64_t file_bytes, std::uint64_t page_bytes);

// It survives a rename, and not a copy.
struct Inode {
  std::uint64_t number = 0;
  std::uint64_t generation = 0;

  friend bool operator==(Inode, Inode) = default;
};

struct Superblock {
  std::uint32_t version = format_version;
  std::uint32_t page_bytes = 0;
  std::uint32_t seed = 0;
  Inode inode{};  // Its own.

  struct Format1 {
    std::uint64_t counter = 0;     // Of its two superblocks, the one with the greater holds.
    std::uint64_t start = 0;       // Of the first record.
    std::uint64_t sealed_end = 0;  // The records up to here were durable.

    friend bool operator==(const Format1&, const Format1&) = default;
  } format_1{};

  friend bool operator==(const Superblock&, const Superblock&) = default;
};

// `page` is zeroed first.
void encode(const Superblock& superblock, std::span<std::byte> page);
// Nothing if it is damaged.
std::optional<Superblock> decode_superblock(std::span<const std::byte> bytes);

// A file that has entries.
struct Home {
  std::string name;  // Its path, relative to the folder in which the copies lie.
  Checksum checksum{};
  BlockNumber first_block = 0;
  Inode inode{};
  std::uint64_t id = 0;  // Of this opening.
};

// A statement about a block, or about those up to `end`.
struct Entry {
  enum class Kind : std::uint8_t {
    unknown = 1,  // It held a version that was not read.
    zeros,        // It held zeros.
    version,      // It held, or was about to be given, the version that has these sums.
    copy,         // The same, and the record has that version's bytes.
    doubt,        // If it has these sums, it may be torn.
    unwritten,    // They held zeros, and may get first writes that have no entries.
    retire,       // The entries of this and all later blocks no longer hold, before `record`.
  };

  static Kind kind_of(PageVersion::Kind kind) { return Kind(static_cast<std::uint8_t>(kind) + 1); }
  static bool has_sums(Kind kind) { return kind >= Kind::version && kind <= Kind::doubt; }

  Kind kind = Kind::unknown;
  BlockNumber block = 0;
  BlockNumber end = block + 1;
  std::vector<std::uint32_t> sums{};
  std::uint64_t record = 0;       // The number of the record that it is in, except for `retire`.
  std::uint64_t copy_offset = 0;  // In the double-write file.
};

// What ties a record into its chain.
struct Link {
  std::uint32_t seed = 0;
  std::uint32_t previous = 0;  // The checksum of the header before.
  std::uint64_t number = 1;
};

// Fills in a record's header. It never allocates. The caller sees to it that the entries fit.
class HeaderWriter {
 public:
  explicit HeaderWriter(std::span<std::byte> room);

  [[nodiscard]] std::size_t bytes() const { return used_; }
  [[nodiscard]] bool is_empty() const;
  // A bound on what so many more entries of this file take.
  [[nodiscard]] std::size_t bytes_for(const Home& home, std::size_t entries,
                                      std::size_t page_bytes) const;
  static constexpr std::size_t retirement_bytes = 25;

  void add(const Home& home, Entry::Kind kind, BlockNumber block,
           std::span<const std::uint32_t> sums = {}, BlockNumber end = 0);
  void add_retirement(std::uint64_t file_id, BlockNumber first, std::uint64_t before);

  // Pads it to whole pages, and returns its checksum.
  std::uint32_t finish(const Link& link, std::size_t page_bytes);

 private:
  void put(std::uint64_t number, std::size_t bytes);

  std::span<std::byte> room_;
  std::size_t used_ = header_start_bytes;
  const Home* home_ = nullptr;  // Of the last entry.
};

struct Header {
  std::uint32_t checksum = 0;
  Link link{};
  std::vector<Home> homes{};
  std::vector<std::pair<std::uint64_t, Entry>> entries{};  // With their files' ids.
};

// What a header claims on its first page. The size may be anything.
std::size_t claimed_header_bytes(std::span<const std::byte> first_page);
Link claimed_link(std::span<const std::byte> first_page);
// Nothing if it is damaged.
std::optional<Header> decode_header(std::span<const std::byte> bytes, std::size_t page_bytes);
// Here an id is an index of `homes`, a record's number is its offset, and the one sum of a copy is
// its CRC-32C.
std::optional<Header> decode_format_1_header(std::span<const std::byte> bytes, std::uint64_t offset,
                                             std::size_t page_bytes);

}  // namespace pageio::detail::double_write
