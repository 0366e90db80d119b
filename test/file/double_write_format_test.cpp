// Properties of the parsers of the double-write file.
#include <random>

#include "checksum/checksum.hpp"
#include "file/double_write/format.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

namespace format = detail::double_write;

constexpr std::size_t stored_page_bytes = 1024;

// The checksum is made right again, so that the parser sees the change.
Bytes with_one_change(Bytes bytes, std::mt19937_64& random) {
  bytes[4 + (random() % 200)] = static_cast<std::byte>(random());
  const std::uint32_t mended = detail::crc32c_of(std::span(bytes).subspan(4));
  std::memcpy(bytes.data(), &mended, sizeof mended);
  return bytes;
}

bool is_well_formed(const format::Header& header) {
  const auto fits = [](const format::Home& home) {
    return home.checksum.offset() + home.checksum.field_bytes() <= stored_page_bytes;
  };
  const auto has_blocks = [](const auto& each) { return each.second.block < each.second.end; };
  return std::ranges::all_of(header.homes, fits) && std::ranges::all_of(header.entries, has_blocks);
}

TEST(DoubleWriteFormat, AHeaderComesBackAsItWasAndAChangedOneIsRefusedOrWellFormed) {
  using Kind = format::Entry::Kind;
  using Said = std::tuple<std::uint64_t, Kind, BlockNumber, std::vector<std::uint32_t>>;
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::array<format::Home, 2> homes{
        {{std::string(random() % 300, 'a'), Checksum::crc32c(8, random()), random(), {1, 2}, 0},
         {"b\n\xff", Checksum::postgres_any_page(), 0, {random(), random()}, 1}}};
    Bytes bytes(16 * stored_page_bytes);
    format::HeaderWriter writer(bytes);
    std::vector<Said> written(1 + (random() % 20));
    for (auto& [id, kind, block, sums] : written) {
      id = random() % 2;
      kind = static_cast<Kind>(1 + (random() % 7));
      block = random() >> 1;
      if (format::Entry::has_sums(kind)) sums = {static_cast<std::uint32_t>(random()), 5};
      kind == Kind::retire ? writer.add_retirement(id, block, 3)
                           : writer.add(homes[id], kind, block, sums, block + 9);
    }
    const std::uint32_t checksum = writer.finish({7, 8, 9}, stored_page_bytes);
    bytes.resize(writer.bytes());

    const auto header = format::decode_header(bytes, stored_page_bytes).value_or(format::Header());
    ASSERT_EQ(
        std::tuple(header.checksum, header.link.seed, header.link.previous, header.link.number),
        std::tuple(checksum, 7, 8, 9));
    std::vector<Said> read;
    read.reserve(written.size());
    for (const auto& [id, entry] : header.entries)
      read.emplace_back(id, entry.kind, entry.block, entry.sums);
    ASSERT_EQ(read, written);
    for (const format::Home& home : header.homes) {
      const format::Home& own = homes.at(home.id);
      ASSERT_TRUE(std::tie(home.name, home.checksum, home.first_block, home.inode) ==
                  std::tie(own.name, own.checksum, own.first_block, own.inode));
    }
    const auto changed = format::decode_header(with_one_change(bytes, random), stored_page_bytes);
    ASSERT_TRUE(!changed || is_well_formed(*changed));
  }
}

TEST(DoubleWriteFormat, AChangedHeaderOfFormat1IsRefusedOrWellFormed) {
  const std::filesystem::path stored = STORED "/double_write_1/copies";
  constexpr std::uint64_t offset = 128 << 10;
  const Bytes bytes = pread_bytes(stored, offset, stored_page_bytes);
  ASSERT_TRUE(format::decode_format_1_header(bytes, offset, stored_page_bytes));
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const auto changed =
        format::decode_format_1_header(with_one_change(bytes, random), offset, stored_page_bytes);
    ASSERT_TRUE(!changed || is_well_formed(*changed));
  }
}

TEST(DoubleWriteSize, CuttingOffTheSpareRoomTwiceCutsNoRecord) {
  using namespace detail::double_write;
  for (std::uint64_t page = min_page_bytes; page <= max_page_bytes; page *= 2) {
    for (std::uint64_t half = min_half_pages; half <= 1 << 20; half *= 2) {
      const std::uint64_t bytes = size_for(half, page);
      EXPECT_EQ(without_spare_room(bytes + spare_bytes(page), page), bytes);
      EXPECT_EQ(without_spare_room(bytes, page), bytes);
    }
  }
}

}  // namespace
}  // namespace pageio::test
