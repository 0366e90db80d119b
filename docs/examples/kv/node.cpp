#include "node.hpp"

#include <algorithm>
#include <stdexcept>

#include "codec.hpp"

namespace kv {
namespace {

constexpr std::string_view node_format = "kvn1";
constexpr std::size_t node_header_bytes = node_format.size() + 1 + 8 + 2;

std::size_t encoded_bytes(const Node& node, std::size_t key_bytes, std::size_t value_bytes) {
  return 2 + key_bytes + (node.is_leaf() ? 2 + value_bytes : sizeof(BlockNumber));
}

std::size_t bytes_of_entries(const Node& node) {
  std::size_t bytes = 0;
  for (const Entry& entry : node.entries) {
    bytes += encoded_bytes(node, entry.key.size(), entry.value.size());
  }
  return bytes;
}

}  // namespace

Node Node::decode(std::string_view bytes) {
  Decoder in{bytes};
  if (in.take(node_format.size()) != node_format) {
    throw std::runtime_error("the store is damaged: a page of the tree holds no node");
  }
  Node node{.level = in.number<std::uint8_t>(), .right_sibling = in.number<BlockNumber>()};
  node.entries.resize(in.number<std::uint16_t>());
  for (Entry& entry : node.entries) {
    entry.key = in.text();
    if (node.is_leaf()) {
      entry.value = in.text();
    } else {
      entry.child = in.number<BlockNumber>();
    }
  }
  return node;
}

std::string Node::encode() const {
  Encoder out{std::string(node_format)};
  out.number(level).number(right_sibling).number(static_cast<std::uint16_t>(entries.size()));
  for (const Entry& entry : entries) {
    out.text(entry.key);
    if (is_leaf()) {
      out.text(entry.value);
    } else {
      out.number(entry.child);
    }
  }
  return out.bytes;
}

bool Node::has_room() const {
  const std::size_t largest = encoded_bytes(*this, max_key_bytes, max_value_bytes);
  return node_header_bytes + bytes_of_entries(*this) + largest <= content_bytes;
}

std::vector<Entry>::const_iterator Node::from(std::string_view key) const {
  return std::ranges::lower_bound(entries, key, {}, &Entry::key);
}

std::vector<Entry>::const_iterator Node::toward(std::string_view key) const {
  const auto after = std::ranges::upper_bound(entries, key, {}, &Entry::key);
  if (after == entries.begin()) throw std::runtime_error("the store is damaged: a key is astray");
  return after - 1;
}

void Node::set(const Entry& entry) {
  auto place = from(entry.key);
  if (place != entries.end() && place->key == entry.key) place = entries.erase(place);
  entries.insert(place, entry);
}

Node Node::split(BlockNumber block) {
  const std::size_t half = bytes_of_entries(*this) / 2;
  auto middle = entries.begin();
  for (std::size_t bytes = 0; bytes < half; ++middle) {
    bytes += encoded_bytes(*this, middle->key.size(), middle->value.size());
  }
  Node right{.level = level, .right_sibling = right_sibling, .entries = {middle, entries.end()}};
  entries.erase(middle, entries.end());
  right_sibling = block;
  return right;
}

}  // namespace kv
