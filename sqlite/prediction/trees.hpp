// Finds the way through a database's B-trees without its schema.
//
// A page does not name its parent or its neighbours. But SQLite reads a parent before its child, so
// the children of each interior page that passes by are noted. Nothing is forgotten when a tree
// changes: an entry is checked against the parent itself when it is used.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <unordered_map>

#include "sqlite/prediction/tree_page.hpp"

namespace pageio_sqlite {

// All that the prediction can do with the database.
class PageSource {
 public:
  // Reads the page, and may wait for that. Its bytes are valid until the next call of either
  // member. They are empty if there is no such page, or it cannot be read.
  virtual Bytes look(PageNumber page) = 0;
  // Starts reading those that are absent, and returns how many that was.
  virtual std::size_t prefetch(std::span<const PageNumber> pages) = 0;

 protected:
  ~PageSource() = default;
};

enum class Direction : int { backward = -1, forward = 1 };

// No tree is deeper, unless it is damaged.
inline constexpr int max_tree_height = 20;

class Trees {
 public:
  explicit Trees(PageSource& source) : source_(source) {}

  [[nodiscard]] PageSource& source() const { return source_; }

  // As PageSource::look, and notes the page's children.
  TreePage look(PageNumber page);
  void note_children(const TreePage& page);
  [[nodiscard]] PageNumber parent_of(PageNumber page) const;

 private:
  // Pages with nearby numbers share an entry, since they tend to be siblings.
  static constexpr PageNumber pages_per_entry = 32;
  static constexpr std::size_t max_entries = std::size_t{1} << 17;

  PageSource& source_;
  std::unordered_map<PageNumber, std::array<PageNumber, pages_per_entry>> parents_;
};

// Goes through the pages of one level of a tree, from a given page on. It reads only their
// ancestors.
class Level {
 public:
  Level(Trees& trees, PageNumber from, Direction direction, int height = 0);

  // 0 at the end.
  PageNumber next();

 private:
  void add_children(const TreePage& parent, int first);

  Trees& trees_;
  const PageNumber first_parent_;
  const Direction direction_;
  const int height_;
  std::deque<PageNumber> siblings_;
  std::unique_ptr<Level> parents_;
};

// Goes through the leaves after a given one, and reads them, further ahead the longer it goes on.
class LeafWalk {
 public:
  LeafWalk(Trees& trees, PageNumber from, Direction direction);

  // As Trees::look. At the end it gives a page that is no leaf.
  TreePage next();

 private:
  void read_ahead();

  Trees& trees_;
  Level level_;
  std::deque<PageNumber> ahead_;
  std::size_t taken_ = 0;
};

}  // namespace pageio_sqlite
