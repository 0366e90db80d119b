#include "sqlite/prediction/trees.hpp"

#include <algorithm>
#include <vector>

namespace pageio_sqlite {
namespace {

constexpr std::size_t max_leaves_ahead = 256;

PageNumber pop(std::deque<PageNumber>& pages) {
  if (pages.empty()) return 0;
  const PageNumber first = pages.front();
  pages.pop_front();
  return first;
}

}  // namespace

TreePage Trees::look(PageNumber page) {
  const TreePage found(page, source_.look(page));
  note_children(found);
  return found;
}

void Trees::note_children(const TreePage& page) {
  if (!page.is_interior()) return;
  const int last = page.cell_count();
  const auto is_noted = [&](int position) {
    return parent_of(page.child(position)) == page.number();
  };
  if (is_noted(0) && is_noted(last / 2) && is_noted(last)) return;
  if (parents_.size() > max_entries) parents_.clear();
  for (int position = 0; position <= last; ++position) {
    const PageNumber child = page.child(position);
    parents_[child / pages_per_entry][child % pages_per_entry] = page.number();
  }
}

PageNumber Trees::parent_of(PageNumber page) const {
  const auto entry = parents_.find(page / pages_per_entry);
  return entry == parents_.end() || page == 0 ? 0 : entry->second[page % pages_per_entry];
}

Level::Level(Trees& trees, PageNumber from, Direction direction, int height)
    : trees_(trees), first_parent_(trees.parent_of(from)), direction_(direction), height_(height) {
  const TreePage parent = trees_.look(first_parent_);
  if (const std::optional<int> position = parent.position_of_child(from)) {
    add_children(parent, *position + static_cast<int>(direction_));
  }
}

void Level::add_children(const TreePage& parent, int first) {
  for (int position = first; parent.child(position) != 0;
       position += static_cast<int>(direction_)) {
    siblings_.push_back(parent.child(position));
  }
}

PageNumber Level::next() {
  if (!siblings_.empty() || first_parent_ == 0 || height_ == max_tree_height) return pop(siblings_);
  if (!parents_) parents_ = std::make_unique<Level>(trees_, first_parent_, direction_, height_ + 1);
  const TreePage parent = trees_.look(parents_->next());
  add_children(parent, direction_ == Direction::forward ? 0 : parent.cell_count());
  // So that the parent after this one is there when its turn comes.
  if (!parents_->siblings_.empty()) trees_.source().prefetch({&parents_->siblings_.front(), 1});
  return pop(siblings_);
}

LeafWalk::LeafWalk(Trees& trees, PageNumber from, Direction direction)
    : trees_(trees), level_(trees, from, direction) {
  read_ahead();
}

TreePage LeafWalk::next() {
  const PageNumber leaf = pop(ahead_);
  ++taken_;
  read_ahead();
  return trees_.look(leaf);
}

void LeafWalk::read_ahead() {
  const std::size_t wanted = std::min((2 * taken_) + 1, max_leaves_ahead);
  if (4 * ahead_.size() > 3 * wanted) return;
  std::vector<PageNumber> leaves;
  while (ahead_.size() + leaves.size() < wanted) {
    const PageNumber leaf = level_.next();
    if (leaf == 0) break;
    leaves.push_back(leaf);
  }
  ahead_.insert(ahead_.end(), leaves.begin(), leaves.end());
  trees_.source().prefetch(leaves);
}

}  // namespace pageio_sqlite
