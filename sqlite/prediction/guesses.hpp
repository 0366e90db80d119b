// The patterns in which SQLite reads pages. Each can tell how it goes on.
#pragma once

#include <functional>
#include <vector>

#include "sqlite/prediction/trees.hpp"

namespace pageio_sqlite {

// Gives the pattern's next pages, at most so many. Its work is bounded by that number, so it may
// give fewer before its end. It refers to the Trees that it was made with.
using Guess = std::function<std::vector<PageNumber>(std::size_t count)>;

// A cell of a leaf, and the direction in which a cursor is moving through it.
struct Cursor {
  PageNumber leaf;
  int cell;
  Direction direction;
};

// These pages, in the order of their numbers: one overflow chain, or a copy of the whole file.
// SQLite takes the pages of a chain one after the other, so their numbers nearly always follow each
// other.
Guess consecutive_pages(Chain pages);

// The leaves after this one: a scan.
Guess next_leaves(Trees& trees, PageNumber leaf, Direction direction);

// The overflow chains of the cursor's cell and of those after it: a scan of large rows.
Guess next_chains(Trees& trees, Cursor cursor);

// The table's leaves for the entries after the cursor's, in an index: an index range. `table_leaf`
// is any leaf of that table.
Guess next_rows(Trees& trees, Cursor cursor, PageNumber table_leaf);

}  // namespace pageio_sqlite
