#include "tree.hpp"

#include <deque>
#include <utility>

#include "route.hpp"

namespace kv {

using namespace pageio;

void Tree::plant() {
  constexpr BlockNumber first_leaf = 1;
  if (file_.block_count() > first_leaf + 1) return;
  file_.grow_to(first_leaf + 1).value();
  WriteGuard root = file_.write(root_block).value();
  if (content_of(root.bytes()).front() != '\0') return;
  WriteGuard leaf = file_.overwrite(first_leaf).value();
  journal_.replace({{root, {.level = 1, .entries = {{.child = first_leaf}}}}, {leaf, {}}});
}

ReadGuard Tree::parent_of_leaf(std::string_view key) const {
  ReadGuard page = file_.read(root_block).value();
  for (Node node = node_in(page); node.level > 1; node = node_in(page)) {
    page = file_.read(node.toward(key)->child).value();  // The assignment lets go of the parent.
  }
  return page;
}

// After a conflict it goes down with latches, which wait for the writer and cannot fail.
template <class Guard>
Guard Tree::leaf_for(std::string_view key, Result<Guard> (OptimisticRead::*upgrade)() const,
                     Result<Guard> (File::*latch)(BlockNumber) const) const {
  if (Result<Guard> leaf = (route_to(file_, key).*upgrade)()) return *std::move(leaf);
  const ReadGuard parent = parent_of_leaf(key);
  return (file_.*latch)(node_in(parent).toward(key)->child).value();
}

std::optional<std::string> Tree::get(std::string_view key) const {
  const ReadGuard page = leaf_for(key, &OptimisticRead::read, &File::read);
  const Node leaf = node_in(page);
  const auto found = leaf.from(key);
  if (found == leaf.entries.end() || found->key != key) return std::nullopt;
  return std::string(found->value);
}

// Most puts latch only their leaf.
void Tree::put(std::string_view key, std::string_view value) {
  WriteGuard leaf = leaf_for(key, &OptimisticRead::write, &File::write);
  if (!node_in(leaf).has_room()) {
    leaf.release();
    leaf = split_down_to(key);
  }
  journal_.put(leaf, key, value);
}

// Splits every full node on the way down, so that each split finds room in its parent.
WriteGuard Tree::split_down_to(std::string_view key) {
  WriteGuard page = file_.write(root_block).value();
  if (!node_in(page).has_room()) deepen(page);
  while (!node_in(page).is_leaf()) {
    WriteGuard child = file_.write(node_in(page).toward(key)->child).value();
    if (!node_in(child).has_room()) {
      split(page, child);
      child.release();
      child = file_.write(node_in(page).toward(key)->child).value();
    }
    page = std::move(child);
  }
  return page;
}

WriteGuard Tree::new_page() const { return file_.overwrite(file_.extend(1).value()).value(); }

void Tree::deepen(WriteGuard& root) {
  WriteGuard child = new_page();
  const Node old_root = node_in(root);
  const Node new_root{.level = static_cast<std::uint8_t>(old_root.level + 1),
                      .entries = {{.child = child.block()}}};
  journal_.replace({{root, new_root}, {child, old_root}});
}

void Tree::split(WriteGuard& parent, WriteGuard& child) {
  WriteGuard sibling = new_page();
  Node above = node_in(parent);
  Node left = node_in(child);
  const Node right = left.split(sibling.block());
  above.set({.key = right.entries.front().key, .child = sibling.block()});
  journal_.replace({{parent, above}, {child, left}, {sibling, right}});
}

// The leaves lie all over the file, but their parents list them. A stream's callback may read
// pages, so it walks along the parents, well ahead of the scan.
BlockCallback Tree::leaves_of(const KeyRange& range) const {
  return [this, range, leaves = std::deque<BlockNumber>(),
          next_parent = std::optional<BlockNumber>()]() mutable -> NextBlock {
    if (leaves.empty() && next_parent != no_sibling) {
      const ReadGuard page =
          next_parent ? file_.read(*next_parent).value() : parent_of_leaf(range.from);
      const Node parent = node_in(page);
      auto entry = next_parent ? parent.entries.begin() : parent.toward(range.from);
      for (; entry != parent.entries.end() && !range.ends_before(entry->key); ++entry) {
        leaves.push_back(entry->child);
      }
      next_parent = entry == parent.entries.end() ? parent.right_sibling : no_sibling;
    }
    if (leaves.empty()) return std::nullopt;
    const BlockNumber leaf = leaves.front();
    leaves.pop_front();
    return leaf;
  };
}

void Tree::scan(const KeyRange& range, const Visitor& visit) const {
  // Returns the next leaf, unless the range ends in this one.
  const auto visit_leaf = [&](const ReadGuard& page) {
    const Node leaf = node_in(page);
    for (auto entry = leaf.from(range.from); entry != leaf.entries.end(); ++entry) {
      if (range.ends_before(entry->key)) return no_sibling;
      visit(entry->key, entry->value);
    }
    return leaf.right_sibling;
  };

  // The stream lacks the leaves that splits have added since it looked. Siblings lead to those.
  BlockNumber next = no_sibling;
  const auto catch_up_with = [&](BlockNumber block) {
    while (next != block && next != no_sibling) next = visit_leaf(file_.read(next).value());
  };
  ReadStream leaves = file_.stream(leaves_of(range)).value();
  while (std::optional<Result<Pin>> pin = leaves.next()) {
    catch_up_with(pin->value().block());
    next = visit_leaf(std::move(*pin).value().read());
  }
  catch_up_with(no_sibling);
}

}  // namespace kv
