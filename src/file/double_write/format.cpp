#include "file/double_write/format.hpp"

#include <pageio/buffer_pool.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/check.hpp"
#include "checksum/checksum.hpp"

namespace pageio::detail::double_write {
namespace {

using Kind = Entry::Kind;
using Algorithm = Checksum::Algorithm;

constexpr std::uint64_t magic = 0x77646F6965676170;  // "pageiodw"
constexpr std::size_t home_bytes = 48;               // Without the name.
constexpr std::uint8_t home_tag = 8;                 // It stands where an entry has its kind.

void put_at(std::span<std::byte> room, std::size_t offset, std::uint64_t number,
            std::size_t bytes) {
  PAGEIO_CHECK(offset + bytes <= room.size());
  for (std::size_t i = 0; i < bytes; ++i)
    room[offset + i] = static_cast<std::byte>(number >> (8 * i));
}

// Each structure begins with the CRC-32C of the rest.
std::uint32_t put_checksum(std::span<std::byte> bytes) {
  const std::uint32_t checksum = crc32c_of(bytes.subspan(4));
  put_at(bytes, 0, checksum, 4);
  return checksum;
}

// Numbers are little-endian. Past the end it gives zeros, and remembers that.
struct Decoder {
  std::span<const std::byte> take(std::size_t count) {
    ran_out |= count > rest.size();
    const auto taken = rest.first(std::min(count, rest.size()));
    rest = rest.subspan(taken.size());
    return taken;
  }

  std::uint64_t get(std::size_t bytes) {
    std::uint64_t number = 0;
    const auto taken = take(bytes);
    for (std::size_t i = 0; i < taken.size(); ++i)
      number |= std::to_integer<std::uint64_t>(taken[i]) << (8 * i);
    return number;
  }

  std::span<const std::byte> rest;
  bool ran_out = false;
};

std::uint32_t get_32(Decoder& in) { return static_cast<std::uint32_t>(in.get(4)); }

// The part that both formats have. A repair looks only at a page's sum, so the two forms of
// PostgreSQL's checksum are one here.
std::optional<Home> get_home(Decoder& in, std::size_t page_bytes) {
  const std::uint64_t algorithm = in.get(1);
  const std::uint32_t offset = get_32(in);
  const std::array checksums{Checksum::none(), Checksum::crc32c(offset, in.get(8)),
                             Checksum::postgres_any_page()};
  if (algorithm >= checksums.size()) return std::nullopt;
  Home home{.name = {}, .checksum = checksums[algorithm], .first_block = in.get(8)};
  const auto name = in.take(in.get(2));
  home.name.assign(reinterpret_cast<const char*>(name.data()), name.size());
  const bool fits = std::uint64_t{offset} + home.checksum.field_bytes() <= page_bytes;
  return fits ? std::optional(std::move(home)) : std::nullopt;
}

}  // namespace

std::uint64_t offset_of(std::uint32_t half, std::uint64_t page, std::uint64_t page_bytes) {
  const std::uint64_t first = page < min_half_pages ? 0 : std::bit_floor(page);
  return records_offset + ((first + (half * std::max(first, min_half_pages)) + page) * page_bytes);
}

std::uint64_t size_for(std::uint64_t half_pages, std::uint64_t page_bytes) {
  return offset_of(0, half_pages, page_bytes);
}

// With the odd page, no size that has spare room is also one that has none.
std::uint64_t spare_bytes(std::uint64_t page_bytes) {
  return size_for(min_half_pages, page_bytes) + records_offset + page_bytes;
}

std::uint64_t without_spare_room(std::uint64_t file_bytes, std::uint64_t page_bytes) {
  for (std::uint64_t pages = min_half_pages; size_for(pages, page_bytes) < file_bytes; pages *= 2) {
    if (size_for(pages, page_bytes) + spare_bytes(page_bytes) == file_bytes)
      return size_for(pages, page_bytes);
  }
  return file_bytes;
}

bool is_regular_size(std::uint64_t file_bytes, std::uint64_t page_bytes) {
  const std::uint64_t bytes = without_spare_room(file_bytes, page_bytes);
  return bytes > records_offset && std::has_single_bit(bytes - records_offset);
}

void encode(const Superblock& superblock, std::span<std::byte> page) {
  std::ranges::fill(page, std::byte{0});
  put_at(page, 4, magic, 8);
  put_at(page, 12, superblock.version, 4);
  put_at(page, 16, superblock.page_bytes, 4);
  put_at(page, 20, superblock.seed, 4);
  put_at(page, 24, superblock.inode.number, 8);
  put_at(page, 32, superblock.inode.generation, 8);
  put_checksum(page.first(superblock_bytes));
}

std::optional<Superblock> decode_superblock(std::span<const std::byte> bytes) {
  Decoder in{bytes.first(superblock_bytes)};
  const std::uint32_t checksum = get_32(in);
  if (checksum != crc32c_of(in.rest) || in.get(8) != magic) return std::nullopt;
  Superblock found{get_32(in), get_32(in), get_32(in)};
  if (found.version == 1) {
    found.format_1 = {in.get(8), in.get(8), in.get(8)};
  } else {
    found.inode = {in.get(8), in.get(8)};
  }
  const bool is_sound = std::has_single_bit(found.page_bytes) &&
                        found.page_bytes >= min_page_bytes && found.page_bytes <= max_page_bytes;
  return is_sound || found.version > format_version ? std::optional(found) : std::nullopt;
}

HeaderWriter::HeaderWriter(std::span<std::byte> room) : room_(room) {}

bool HeaderWriter::is_empty() const { return used_ == header_start_bytes; }

std::size_t HeaderWriter::bytes_for(const Home& home, std::size_t entries,
                                    std::size_t page_bytes) const {
  return (&home == home_ ? 0 : home_bytes + home.name.size()) +
         (entries * (9 + (4 * page_bytes / sector_bytes)));
}

void HeaderWriter::put(std::uint64_t number, std::size_t bytes) {
  put_at(room_, std::exchange(used_, used_ + bytes), number, bytes);
}

void HeaderWriter::add(const Home& home, Kind kind, BlockNumber block,
                       std::span<const std::uint32_t> sums, BlockNumber end) {
  if (std::exchange(home_, &home) != &home) {
    put(home_tag, 1);
    put(static_cast<std::uint64_t>(std::min(home.checksum.algorithm(), Algorithm::postgres)), 1);
    put(home.checksum.offset(), 4);
    put(home.checksum.salt(), 8);
    put(home.first_block, 8);
    put(home.name.size(), 2);
    for (const char letter : home.name) put(static_cast<unsigned char>(letter), 1);
    for (const std::uint64_t number : {home.inode.number, home.inode.generation, home.id})
      put(number, 8);
  }
  put(static_cast<std::uint64_t>(kind), 1);
  put(block, 8);
  if (kind == Kind::unwritten) put(end, 8);
  if (!Entry::has_sums(kind)) return;
  for (const std::uint32_t sum : sums) put(sum, 4);
}

void HeaderWriter::add_retirement(std::uint64_t file_id, BlockNumber first, std::uint64_t before) {
  put(static_cast<std::uint64_t>(Kind::retire), 1);
  for (const std::uint64_t number : {first, before, file_id}) put(number, 8);
}

std::uint32_t HeaderWriter::finish(const Link& link, std::size_t page_bytes) {
  const auto header = room_.first((used_ + page_bytes - 1) / page_bytes * page_bytes);
  std::ranges::fill(header.subspan(std::exchange(used_, header.size())), std::byte{0});
  put_at(header, 4, link.previous, 4);
  put_at(header, 8, header.size(), 4);
  put_at(header, 12, link.seed, 4);
  put_at(header, 16, link.number, 8);
  return put_checksum(header);
}

std::size_t claimed_header_bytes(std::span<const std::byte> first_page) {
  return Decoder{first_page.subspan(8)}.get(4);
}

Link claimed_link(std::span<const std::byte> first_page) {
  Decoder previous{first_page.subspan(4)};
  Decoder in{first_page.subspan(12)};
  return {.seed = get_32(in), .previous = get_32(previous), .number = in.get(8)};
}

std::optional<Header> decode_header(std::span<const std::byte> bytes, std::size_t page_bytes) {
  Decoder in{bytes};
  Header header{.checksum = get_32(in), .link = claimed_link(bytes)};
  if (header.checksum != crc32c_of(in.rest)) return std::nullopt;
  in.rest = bytes.subspan(header_start_bytes);
  for (std::uint64_t tag = 0; !in.rest.empty() && (tag = in.get(1)) != 0;) {
    if (tag == home_tag) {
      std::optional<Home> home = get_home(in, page_bytes);
      if (!home) return std::nullopt;
      home->inode = {in.get(8), in.get(8)};
      home->id = in.get(8);
      header.homes.push_back(*std::move(home));
      continue;
    }
    if (tag > home_tag) return std::nullopt;
    Entry entry{.kind = static_cast<Kind>(tag), .block = in.get(8), .record = header.link.number};
    if (entry.kind == Kind::unwritten) entry.end = in.get(8);
    entry.sums.resize(Entry::has_sums(entry.kind) ? page_bytes / sector_bytes : 0);
    for (std::uint32_t& sum : entry.sums) sum = get_32(in);
    if (entry.kind == Kind::retire) {
      entry.end = past_any_block;
      entry.record = in.get(8);
    } else if (header.homes.empty()) {
      return std::nullopt;
    }
    if (entry.block >= entry.end) return std::nullopt;
    const std::uint64_t id = entry.kind == Kind::retire ? in.get(8) : header.homes.back().id;
    header.entries.emplace_back(id, std::move(entry));
  }
  return in.ran_out ? std::nullopt : std::optional(std::move(header));
}

std::optional<Header> decode_format_1_header(std::span<const std::byte> bytes, std::uint64_t offset,
                                             std::size_t page_bytes) {
  constexpr std::array kinds{Kind::copy, Kind::unwritten, Kind::retire};
  Decoder in{bytes};
  Header header{.checksum = get_32(in), .link = claimed_link(bytes)};
  if (header.checksum != crc32c_of(in.rest)) return std::nullopt;
  in.take(8);
  for (const std::uint64_t count = in.get(4); header.entries.size() < count && !in.ran_out;) {
    std::optional<Home> home = get_home(in, page_bytes);
    if (!home) return std::nullopt;
    for (std::uint64_t left = in.get(1); left > 0; --left) {
      const std::uint64_t kind = in.get(1) - 1;
      if (kind >= kinds.size()) return std::nullopt;
      Entry entry{.kind = kinds[kind], .block = in.get(8), .end = in.get(8), .record = offset};
      const std::uint64_t value = in.get(8);
      if (entry.block >= entry.end) return std::nullopt;
      if (entry.kind == Kind::retire) entry.record = value;
      if (entry.kind == Kind::copy) entry.sums = {static_cast<std::uint32_t>(value)};
      header.entries.emplace_back(header.homes.size(), std::move(entry));
    }
    header.homes.push_back(*std::move(home));
  }
  return in.ran_out ? std::nullopt : std::optional(std::move(header));
}

}  // namespace pageio::detail::double_write
