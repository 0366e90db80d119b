// A B+tree. A search goes down optimistically, and latches only its leaf. Splits, and searches that
// meet one, use latch coupling: a thread latches the child before it lets go of the parent. Latches
// are taken from the top down, so threads cannot deadlock.
#pragma once

#include <pageio/pageio.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "codec.hpp"
#include "journal.hpp"
#include "node.hpp"

namespace kv {

// The keys from `from` up to, but not including, `to`.
struct KeyRange {
  [[nodiscard]] bool ends_before(std::string_view key) const { return to && *to <= key; }

  std::string_view from{};
  std::optional<std::string_view> to{};
};

// It runs while a leaf is latched, so it must not use the store.
using Visitor = std::function<void(std::string_view key, std::string_view value)>;

template <class Guard>
Node node_in(const Guard& page) {
  return Node::decode(content_of(page.bytes()));
}

// Thread-safe.
class Tree {
 public:
  Tree(const pageio::File& file, Journal& journal) : file_(file), journal_(journal) {}

  // Makes the root and one leaf, unless the file has them.
  void plant();

  [[nodiscard]] std::optional<std::string> get(std::string_view key) const;
  void put(std::string_view key, std::string_view value);
  void scan(const KeyRange& range, const Visitor& visit) const;

 private:
  [[nodiscard]] pageio::ReadGuard parent_of_leaf(std::string_view key) const;
  template <class Guard>
  [[nodiscard]] Guard leaf_for(std::string_view key,
                               pageio::Result<Guard> (pageio::OptimisticRead::*upgrade)() const,
                               pageio::Result<Guard> (pageio::File::*latch)(BlockNumber)
                                   const) const;
  [[nodiscard]] pageio::BlockCallback leaves_of(const KeyRange& range) const;
  [[nodiscard]] pageio::WriteGuard new_page() const;
  pageio::WriteGuard split_down_to(std::string_view key);
  void deepen(pageio::WriteGuard& root);
  void split(pageio::WriteGuard& parent, pageio::WriteGuard& child);

  const pageio::File& file_;
  Journal& journal_;
};

}  // namespace kv
