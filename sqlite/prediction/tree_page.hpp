// Decodes a page of a B-tree, as "Database File Format" in SQLite's manual lays it out.
//
// The page may be damaged, stale, or no tree's at all. Every access is checked, and bytes past the
// end read as zeros. So the answers can be nonsense, but nothing worse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace pageio_sqlite {

using PageNumber = std::uint32_t;  // Counted from 1. 0 is no page.
using Rowid = std::int64_t;
using Bytes = std::span<const std::uint8_t>;

// The overflow pages of one cell. Only the first one's number is in the cell.
struct Chain {
  PageNumber first = 0;
  std::uint64_t pages = 0;
};

// It refers to the page's bytes, and does not copy them.
class TreePage {
 public:
  // `bytes` leaves out the space that the database reserves at the end of each page.
  TreePage(PageNumber number, Bytes bytes);

  [[nodiscard]] PageNumber number() const { return number_; }
  static bool is_interior(std::uint8_t kind) {
    return kind == index_interior || kind == table_interior;
  }
  [[nodiscard]] bool is_interior() const { return is_interior(kind_); }
  [[nodiscard]] bool is_table_leaf() const { return kind_ == table_leaf; }
  [[nodiscard]] bool is_index_leaf() const { return kind_ == index_leaf; }
  [[nodiscard]] int cell_count() const { return cell_count_; }

  // An interior page has one child more than it has cells. Other positions give 0.
  [[nodiscard]] PageNumber child(int position) const;
  [[nodiscard]] std::optional<int> position_of_child(PageNumber page) const;
  // For a table's interior page.
  [[nodiscard]] PageNumber child_for(Rowid rowid) const;

  // A binary search waits for memory at each step. This has the cells of its first steps fetched
  // at once.
  void prefetch_cells() const;

  // For either kind of a table's page.
  [[nodiscard]] Rowid rowid_of_row(int cell) const;
  // For an index's leaf. It is the last column of the entry, if that is an integer and is on the
  // page.
  [[nodiscard]] std::optional<Rowid> rowid_of_entry(int cell) const;
  // For either kind of leaf.
  [[nodiscard]] Chain chain_of(int cell) const;

 private:
  static constexpr std::uint8_t index_interior = 2;
  static constexpr std::uint8_t table_interior = 5;
  static constexpr std::uint8_t index_leaf = 10;
  static constexpr std::uint8_t table_leaf = 13;

  [[nodiscard]] std::uint8_t byte(std::uint64_t at) const {
    return at < bytes_.size() ? bytes_[at] : 0;
  }
  [[nodiscard]] std::uint64_t big_endian(std::uint64_t at, std::uint64_t size) const;
  std::uint64_t take_varint(std::uint64_t& at) const;
  [[nodiscard]] std::uint64_t start_of(int cell) const;
  [[nodiscard]] std::uint64_t bytes_on_page(std::uint64_t payload_bytes) const;

  PageNumber number_;
  Bytes bytes_;
  std::size_t header_;
  std::uint8_t kind_;
  int cell_count_ = 0;
};

}  // namespace pageio_sqlite
