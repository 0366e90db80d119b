// One page of the B+tree, decoded. It knows nothing of pageio but the type of a block number.
#pragma once

#include <pageio/error.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kv {

using pageio::BlockNumber;

// Small enough that half of a full node always has room for another entry.
inline constexpr std::size_t max_key_bytes = 250;
inline constexpr std::size_t max_value_bytes = 700;

// The root never moves, and is never a leaf or a sibling.
inline constexpr BlockNumber root_block = 0;
inline constexpr BlockNumber no_sibling = root_block;

struct Entry {
  std::string_view key{};
  std::string_view value{};  // In a leaf.
  BlockNumber child = 0;     // Elsewhere. It has the keys from `key` up to the next entry's.
};

// Its keys and values refer to the bytes that it was decoded from, so keep the page latched.
struct Node {
  static Node decode(std::string_view bytes);
  [[nodiscard]] std::string encode() const;

  [[nodiscard]] bool is_leaf() const { return level == 0; }

  // Whether any entry that it could be given would fit.
  [[nodiscard]] bool has_room() const;

  // The first entry whose key is not less than `key`.
  [[nodiscard]] std::vector<Entry>::const_iterator from(std::string_view key) const;
  // The entry whose child has `key`.
  [[nodiscard]] std::vector<Entry>::const_iterator toward(std::string_view key) const;

  // Adds the entry, or replaces the one with its key.
  void set(const Entry& entry);

  // Moves the upper half to a new right sibling, which will be stored in `block`.
  Node split(BlockNumber block);

  std::uint8_t level = 0;
  BlockNumber right_sibling = no_sibling;
  std::vector<Entry> entries{};  // In the order of their keys.
};

}  // namespace kv
