#include "sqlite/prediction/tree_page.hpp"

#include <algorithm>
#include <array>

namespace pageio_sqlite {
namespace {

constexpr std::size_t database_header_bytes = 100;
constexpr std::size_t min_usable_bytes = 480;

}  // namespace

TreePage::TreePage(PageNumber number, Bytes bytes)
    : number_(number),
      bytes_(bytes),
      header_(number == 1 ? database_header_bytes : 0),
      kind_(bytes.size() < min_usable_bytes ? 0 : byte(header_)) {
  if (is_interior() || is_table_leaf() || is_index_leaf()) {
    cell_count_ =
        static_cast<int>(std::min<std::uint64_t>(big_endian(header_ + 3, 2), bytes.size() / 4));
  }
}

std::uint64_t TreePage::big_endian(std::uint64_t at, std::uint64_t size) const {
  std::uint64_t value = 0;
  for (std::uint64_t i = 0; i < size; ++i) value = (value << 8) | byte(at + i);
  return value;
}

// Up to eight bytes give seven bits each, and a ninth gives eight.
std::uint64_t TreePage::take_varint(std::uint64_t& at) const {
  std::uint64_t value = 0;
  for (int i = 0; i < 8; ++i) {
    const std::uint8_t next = byte(at++);
    value = (value << 7) | (next & 0x7FU);
    if (next < 0x80) return value;
  }
  return (value << 8) | byte(at++);
}

std::uint64_t TreePage::start_of(int cell) const {
  return big_endian(header_ + (is_interior() ? 12 : 8) + (2 * static_cast<std::uint64_t>(cell)), 2);
}

PageNumber TreePage::child(int position) const {
  if (!is_interior() || position < 0 || position > cell_count_) return 0;
  return static_cast<PageNumber>(
      big_endian(position == cell_count_ ? header_ + 8 : start_of(position), 4));
}

std::optional<int> TreePage::position_of_child(PageNumber page) const {
  for (int position = 0; position <= cell_count_; ++position) {
    if (child(position) == page) return position;
  }
  return std::nullopt;
}

void TreePage::prefetch_cells() const {
  constexpr int most = 16;
  const int step = (cell_count_ + most - 1) / most;
  for (int cell = 0; cell < cell_count_; cell += step)
    __builtin_prefetch(&bytes_[std::min<std::size_t>(start_of(cell), bytes_.size() - 1)]);
}

// A cell's child has the rowids up to the cell's own.
PageNumber TreePage::child_for(Rowid rowid) const {
  int low = 0;
  for (int high = cell_count_; low < high;) {
    const int middle = (low + high) / 2;
    if (rowid_of_row(middle) < rowid) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return child(low);
}

Rowid TreePage::rowid_of_row(int cell) const {
  std::uint64_t at = start_of(cell);
  if (is_interior()) {
    at += sizeof(PageNumber);
  } else {
    take_varint(at);
  }
  return static_cast<Rowid>(take_varint(at));
}

// A record has a header that ends with the type of its last column, and a body that ends with its
// value. The types 1 to 6 are integers of these sizes, and 8 and 9 are the numbers 0 and 1.
std::optional<Rowid> TreePage::rowid_of_entry(int cell) const {
  constexpr std::array<std::uint64_t, 7> sizes{0, 1, 2, 3, 4, 6, 8};
  std::uint64_t at = start_of(cell);
  const std::uint64_t payload_bytes = take_varint(at);
  if (bytes_on_page(payload_bytes) < payload_bytes) return std::nullopt;
  const std::uint64_t record = at;
  const std::uint8_t type = byte(record + take_varint(at) - 1);
  if (type == 8 || type == 9) return type - 8;
  if (type == 0 || type >= sizes.size()) return std::nullopt;
  const std::uint64_t size = sizes[type];
  const std::uint64_t unused_bits = 64 - (8 * size);
  return static_cast<Rowid>(big_endian(record + payload_bytes - size, size) << unused_bits) >>
         unused_bits;
}

Chain TreePage::chain_of(int cell) const {
  std::uint64_t at = start_of(cell);
  const std::uint64_t payload_bytes = take_varint(at);
  if (is_table_leaf()) take_varint(at);
  const std::uint64_t local = bytes_on_page(payload_bytes);
  if (local == payload_bytes) return {};
  const std::uint64_t bytes_per_page = bytes_.size() - sizeof(PageNumber);
  return {static_cast<PageNumber>(big_endian(at + local, 4)),
          ((payload_bytes - local - 1) / bytes_per_page) + 1};
}

// A payload that is too large keeps so much on the page that its overflow pages are full, if that
// fits, and else the least that is allowed.
std::uint64_t TreePage::bytes_on_page(std::uint64_t payload_bytes) const {
  const std::uint64_t usable = bytes_.size();
  const std::uint64_t most = is_table_leaf() ? usable - 35 : ((usable - 12) * 64 / 255) - 23;
  if (payload_bytes <= most) return payload_bytes;
  const std::uint64_t least = ((usable - 12) * 32 / 255) - 23;
  const std::uint64_t fitting = least + ((payload_bytes - least) % (usable - sizeof(PageNumber)));
  return fitting <= most ? fitting : least;
}

}  // namespace pageio_sqlite
