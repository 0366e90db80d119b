#include "sqlite/prediction/guesses.hpp"

#include <algorithm>

namespace pageio_sqlite {
namespace {

// Moves pages from the front of the chain to `pages`, until that has `count`.
void take_from(Chain& chain, std::size_t count, std::vector<PageNumber>& pages) {
  for (; chain.pages > 0 && pages.size() < count; --chain.pages) pages.push_back(chain.first++);
}

// What `decode` finds in each cell, from a cursor's on, across leaves.
template <class Item, std::optional<Item> (*decode)(const TreePage&, int)>
class CellWalk {
 public:
  CellWalk(Trees& trees, Cursor cursor)
      : leaves_(trees, cursor.leaf, cursor.direction), direction_(cursor.direction) {
    add_cells(trees.look(cursor.leaf), cursor.cell);
  }

  // Reads at most `count` leaves, until it has that many items.
  std::deque<Item>& items(std::size_t count) {
    for (std::size_t read = 0; read < count && items_.size() < count; ++read) {
      const TreePage leaf = leaves_.next();
      if (!leaf.is_table_leaf() && !leaf.is_index_leaf()) break;
      add_cells(leaf, direction_ == Direction::forward ? 0 : leaf.cell_count() - 1);
    }
    return items_;
  }

 private:
  void add_cells(const TreePage& leaf, int first) {
    for (int cell = first; cell >= 0 && cell < leaf.cell_count();
         cell += static_cast<int>(direction_)) {
      if (const std::optional<Item> item = decode(leaf, cell)) items_.push_back(*item);
    }
  }

  LeafWalk leaves_;
  Direction direction_;
  std::deque<Item> items_;
};

std::optional<Chain> chain_in(const TreePage& leaf, int cell) {
  const Chain chain = leaf.chain_of(cell);
  return chain.pages > 0 ? std::optional(chain) : std::nullopt;
}

std::optional<Rowid> rowid_in(const TreePage& leaf, int cell) { return leaf.rowid_of_entry(cell); }

}  // namespace

Guess consecutive_pages(Chain pages) {
  return [pages](std::size_t count) mutable {
    std::vector<PageNumber> next;
    take_from(pages, count, next);
    return next;
  };
}

Guess next_leaves(Trees& trees, PageNumber leaf, Direction direction) {
  return [level = std::make_shared<Level>(trees, leaf, direction)](std::size_t count) {
    std::vector<PageNumber> next;
    for (PageNumber page = 0; next.size() < count && (page = level->next()) != 0;)
      next.push_back(page);
    return next;
  };
}

Guess next_chains(Trees& trees, Cursor cursor) {
  return [walk = std::make_shared<CellWalk<Chain, chain_in>>(trees, cursor)](std::size_t count) {
    std::vector<PageNumber> next;
    for (std::size_t tries = 0; next.size() < count && tries < count; ++tries) {
      std::deque<Chain>& chains = walk->items(1);
      if (chains.empty()) continue;
      take_from(chains.front(), count, next);
      if (chains.front().pages == 0) chains.pop_front();
    }
    return next;
  };
}

// All the rowids go down the table together, a level at a time, so that the reads of each level
// overlap.
Guess next_rows(Trees& trees, Cursor cursor, PageNumber table_leaf) {
  PageNumber root = table_leaf;
  int height = 0;
  for (; height < max_tree_height && trees.parent_of(root) != 0; ++height)
    root = trees.parent_of(root);
  cursor.cell += static_cast<int>(cursor.direction);
  const auto walk = std::make_shared<CellWalk<Rowid, rowid_in>>(trees, cursor);
  return [&trees, walk, root, height](std::size_t count) {
    std::deque<Rowid>& rowids = walk->items(count);
    std::vector<PageNumber> pages(std::min(count, rowids.size()), root);
    for (int depth = 0; depth < height; ++depth) {
      if (depth > 0) trees.source().prefetch(pages);
      for (std::size_t i = 0; i < pages.size(); ++i)
        pages[i] = trees.look(pages[i]).child_for(rowids[i]);
    }
    rowids.erase(rowids.begin(), rowids.begin() + std::ssize(pages));
    pages.erase(std::ranges::unique(pages).begin(), pages.end());
    return pages;
  };
}

}  // namespace pageio_sqlite
