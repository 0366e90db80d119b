#include "file/double_write/format.hpp"

#include <pageio/buffer_pool.hpp>

#include <algorithm>
#include <bit>

#include "checksum/checksum.hpp"

namespace pageio::detail::double_write {
namespace {

constexpr std::uint64_t magic = 0x77646F6965676170;  // "pageiodw"
constexpr std::size_t superblock_bytes = 48;
constexpr std::size_t header_start_bytes = 16;
constexpr std::size_t group_start_bytes = 24;  // Without the name.
constexpr std::size_t entry_bytes = 25;

// Numbers are little-endian.
struct Encoder {
  template <class Number>
  void put(std::uint64_t number) {
    for (std::size_t i = 0; i < sizeof(Number); ++i)
      rest[i] = static_cast<std::byte>(number >> (8 * i));
    rest = rest.subspan(sizeof(Number));
  }

  std::span<std::byte> rest;
};

// Past the end it gives zeros, and remembers that.
struct Decoder {
  std::span<const std::byte> take(std::size_t count) {
    ran_out |= count > rest.size();
    const auto taken = rest.first(std::min(count, rest.size()));
    rest = rest.subspan(taken.size());
    return taken;
  }

  template <class Number>
  Number get() {
    std::uint64_t number = 0;
    const auto bytes = take(sizeof(Number));
    for (std::size_t i = 0; i < bytes.size(); ++i)
      number |= std::to_integer<std::uint64_t>(bytes[i]) << (8 * i);
    return static_cast<Number>(number);
  }

  std::span<const std::byte> rest;
  bool ran_out = false;
};

// Each structure begins with the CRC-32C of the rest.
std::uint32_t put_checksum(std::span<std::byte> bytes) {
  const std::uint32_t checksum = crc32c_of(bytes.subspan(4));
  Encoder{bytes}.put<std::uint32_t>(checksum);
  return checksum;
}

// The entries at the front that have the same home.
std::span<const HomeEntry> first_group(std::span<const HomeEntry> entries) {
  const auto end = std::ranges::find_if(
      entries, [&](const HomeEntry& each) { return each.home != entries[0].home; });
  return {entries.begin(), end};
}

// A repair looks only at a page's sum, so the two forms of PostgreSQL's checksum are one here.
Checksum::Algorithm stored_algorithm(const Checksum& checksum) {
  return (checksum == Checksum::postgres_any_page() ? Checksum::postgres() : checksum).algorithm();
}

std::optional<Home> decode_home(Decoder& in, std::size_t page_bytes) {
  const auto algorithm = static_cast<Checksum::Algorithm>(in.get<std::uint8_t>());
  const auto offset = in.get<std::uint32_t>();
  const auto salt = in.get<std::uint64_t>();
  Home home{.name = {},
            .checksum = algorithm == Checksum::Algorithm::postgres ? Checksum::postgres_any_page()
                                                                   : Checksum::crc32c(offset, salt),
            .first_block = in.get<std::uint64_t>()};
  const auto name = in.take(in.get<std::uint16_t>());
  home.name.assign(reinterpret_cast<const char*>(name.data()), name.size());
  if (stored_algorithm(home.checksum) != algorithm || name.size() > max_name_bytes ||
      std::uint64_t{offset} + home.checksum.field_bytes() > page_bytes) {
    return std::nullopt;
  }
  return home;
}

std::optional<Entry> decode_entry(Decoder& in) {
  const Entry entry{.kind = static_cast<Entry::Kind>(in.get<std::uint8_t>()),
                    .first = in.get<std::uint64_t>(),
                    .end = in.get<std::uint64_t>(),
                    .value = in.get<std::uint64_t>()};
  const bool is_range = entry.kind == Entry::Kind::zeros || entry.kind == Entry::Kind::retire;
  const bool is_copy = entry.kind == Entry::Kind::copy && entry.end - entry.first == 1;
  return entry.first < entry.end && (is_range || is_copy) ? std::optional(entry) : std::nullopt;
}

}  // namespace

void encode(const Superblock& superblock, std::span<std::byte> page) {
  std::ranges::fill(page, std::byte{0});
  Encoder out{page.subspan(4)};
  out.put<std::uint64_t>(magic);
  out.put<std::uint32_t>(superblock.version);
  out.put<std::uint32_t>(superblock.page_bytes);
  out.put<std::uint32_t>(superblock.seed);
  out.put<std::uint64_t>(superblock.counter);
  out.put<std::uint64_t>(superblock.start);
  out.put<std::uint64_t>(superblock.sealed_end);
  put_checksum(page.first(superblock_bytes));
}

bool has_magic(std::span<const std::byte> page) {
  return Decoder{page.subspan(4)}.get<std::uint64_t>() == magic;
}

std::optional<Superblock> decode_superblock(std::span<const std::byte> page) {
  Decoder in{page.first(superblock_bytes)};
  const auto checksum = in.get<std::uint32_t>();
  if (checksum != crc32c_of(in.rest) || in.get<std::uint64_t>() != magic) return std::nullopt;
  Superblock found{.version = in.get<std::uint32_t>()};
  if (found.version != format_version) return found;
  found.page_bytes = in.get<std::uint32_t>();
  found.seed = in.get<std::uint32_t>();
  found.counter = in.get<std::uint64_t>();
  found.start = in.get<std::uint64_t>();
  found.sealed_end = in.get<std::uint64_t>();
  if (!std::has_single_bit(found.page_bytes) || found.page_bytes < min_page_bytes ||
      found.page_bytes > max_page_bytes || found.start < records_offset ||
      found.start % found.page_bytes != 0 || found.sealed_end < found.start) {
    return std::nullopt;
  }
  return found;
}

std::size_t header_bytes(std::span<const HomeEntry> entries, std::size_t page_bytes) {
  std::size_t bytes = header_start_bytes + (entries.size() * entry_bytes);
  for (; !entries.empty(); entries = entries.subspan(first_group(entries).size())) {
    bytes += group_start_bytes + entries[0].home->name.size();
  }
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

std::uint32_t encode(std::span<const HomeEntry> entries, std::uint32_t previous,
                     std::span<std::byte> header) {
  std::ranges::fill(header, std::byte{0});
  Encoder out{header.subspan(4)};
  out.put<std::uint32_t>(previous);
  out.put<std::uint32_t>(header.size());
  out.put<std::uint32_t>(entries.size());
  while (!entries.empty()) {
    const std::span<const HomeEntry> group = first_group(entries);
    entries = entries.subspan(group.size());
    const Home& home = *group[0].home;
    out.put<std::uint8_t>(static_cast<std::uint64_t>(stored_algorithm(home.checksum)));
    out.put<std::uint32_t>(home.checksum.offset());
    out.put<std::uint64_t>(home.checksum.salt());
    out.put<std::uint64_t>(home.first_block);
    out.put<std::uint16_t>(home.name.size());
    for (const char letter : home.name) out.put<std::uint8_t>(static_cast<unsigned char>(letter));
    out.put<std::uint8_t>(group.size());
    for (const auto& [its_home, entry] : group) {
      out.put<std::uint8_t>(static_cast<std::uint64_t>(entry.kind));
      out.put<std::uint64_t>(entry.first);
      out.put<std::uint64_t>(entry.end);
      out.put<std::uint64_t>(entry.value);
    }
  }
  return put_checksum(header);
}

std::size_t claimed_header_bytes(std::span<const std::byte> first_page) {
  return Decoder{first_page.subspan(8)}.get<std::uint32_t>();
}

std::optional<Header> decode_header(std::span<const std::byte> header, std::uint32_t previous,
                                    std::size_t page_bytes) {
  Decoder in{header};
  Header found{.checksum = in.get<std::uint32_t>()};
  if (found.checksum != crc32c_of(in.rest) || in.get<std::uint32_t>() != previous ||
      in.get<std::uint32_t>() != header.size()) {
    return std::nullopt;
  }
  auto left = in.get<std::uint32_t>();
  if (left > max_record_entries) return std::nullopt;
  while (left > 0) {
    std::optional<Home> home = decode_home(in, page_bytes);
    const auto count = in.get<std::uint8_t>();
    if (!home || count == 0 || count > left) return std::nullopt;
    left -= count;
    std::vector<Entry>& entries = found.groups.emplace_back(*std::move(home), 0).second;
    while (entries.size() < count) {
      const std::optional<Entry> entry = decode_entry(in);
      if (!entry) return std::nullopt;
      entries.push_back(*entry);
    }
  }
  return in.ran_out ? std::nullopt : std::optional(std::move(found));
}

}  // namespace pageio::detail::double_write
