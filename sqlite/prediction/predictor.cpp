#include "sqlite/prediction/predictor.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace pageio_sqlite {
namespace {

constexpr std::size_t max_runs = 4;
constexpr std::size_t first_window_pages = 8;

// SQLite's own cache hides some reads, so it may pass over this many of a run's pages at once.
constexpr std::ptrdiff_t max_skipped_pages = 64;
// For the same reason, entries of an index count as neighbours up to this far apart.
constexpr int max_skipped_entries = 3;

// A run is dropped after so many reads that were not its own.
constexpr std::uint64_t max_idle_reads = 256;

// Or after so many pages in a row that were in the pool already.
constexpr std::size_t max_needless_pages = 32;

constexpr std::array directions{Direction::forward, Direction::backward};

// It stays small for as long as a LIMIT is likely, and then grows fast.
std::size_t window_after(std::size_t taken) {
  return first_window_pages + (std::min<std::size_t>(taken, 4096) * taken / 128);
}

}  // namespace

// A cursor keeps its root, so that may be read only once, long before the first miss.
void Predictor::note_parent(PageNumber page, Bytes bytes) {
  trees_.note_children(TreePage(page, bytes));
  noted_[page % noted_.size()] = page;
}

void Predictor::catch_up() {
  const std::size_t end = std::exchange(hit_count_, 0);
  for (std::size_t i = end - std::min(end, hits_.size()); i < end; ++i) {
    const PageNumber page = hits_[i % hits_.size()];
    before_read(page, /*is_in_pool=*/true);
    after_read(page, trees_.source().look(page));
  }
}

void Predictor::before_read(PageNumber page, bool is_in_pool) {
  if (hit_count_ > 0) catch_up();
  ++reads_;
  if (page != last_page_) ascending_reads_ = page == last_page_ + 1 ? ascending_reads_ + 1 : 0;
  last_page_ = page;
  // A chain is tried now, so that its first page is read together with the rest.
  is_unforeseen_ = !follow_runs(page) && !is_in_pool && !try_chains(page);
}

void Predictor::after_read(PageNumber page, Bytes bytes) {
  const TreePage read(page, bytes);
  trees_.note_children(read);
  Leaf leaf{page};
  if (read.is_table_leaf()) {
    leaf = {page, read.rowid_of_row(0), read.rowid_of_row(read.cell_count() - 1)};
    ++rows_since_index_leaf_;
  } else if (read.is_index_leaf()) {
    index_leaf_ = page;
    rows_since_index_leaf_ = 0;
  }
  const bool is_leaf = read.is_table_leaf() || read.is_index_leaf();
  if (is_unforeseen_ && !(is_leaf && (try_scan(page) || try_index_range(leaf))) &&
      ascending_reads_ >= 3) {
    start_run(consecutive_pages({page + 1, std::numeric_limits<PageNumber>::max() - page}));
  }
  if (!is_leaf) return;
  std::ranges::rotate(leaves_, leaves_.end() - 1);
  leaves_[0] = leaf;
}

bool Predictor::follow_runs(PageNumber page) {
  bool is_expected = false;
  for (auto run = runs_.begin(); run != runs_.end();) {
    std::deque<PageNumber>& expected = run->expected;
    const auto near = expected.begin() + std::min(std::ssize(expected), max_skipped_pages);
    bool goes_on = reads_ - run->last_use < max_idle_reads;
    if (const auto found = std::find(expected.begin(), near, page); found != near) {
      expected.erase(expected.begin(), found + 1);
      ++run->taken;
      is_expected = true;
      goes_on = extend(*run);
    }
    run = goes_on ? run + 1 : runs_.erase(run);
  }
  return is_expected;
}

void Predictor::start_run(Guess guess) {
  Run run{std::move(guess)};
  if (!extend(run)) return;
  if (runs_.size() == max_runs) runs_.erase(std::ranges::min_element(runs_, {}, &Run::last_use));
  runs_.push_back(std::move(run));
}

// It fills the window a quarter at a time, so that reads are submitted together and can merge.
// False if the run should end.
bool Predictor::extend(Run& run) {
  run.last_use = reads_;
  const std::size_t window = std::min(window_after(run.taken), max_window_);
  if (4 * run.expected.size() > 3 * window) return true;
  const std::vector<PageNumber> pages = run.guess(window - run.expected.size());
  run.expected.insert(run.expected.end(), pages.begin(), pages.end());
  if (pages.empty()) return !run.expected.empty();
  const bool has_read = trees_.source().prefetch(pages) > 0;
  run.needless = has_read ? 0 : run.needless + pages.size();
  return run.needless < max_needless_pages;
}

// A row that is looked up gets only its own chain. The second in a row starts a walk.
bool Predictor::try_chains(PageNumber page) {
  const TreePage leaf = trees_.look(leaves_[0].page);
  for (int cell = 0; cell < leaf.cell_count(); ++cell) {
    const Chain chain = leaf.chain_of(cell);
    if (chain.first != page) continue;
    const std::optional<Direction> direction = direction_from_last_chain(leaves_[0].page, cell);
    chain_leaf_ = leaves_[0].page;
    chain_cell_ = cell;
    start_run(direction ? next_chains(trees_, {chain_leaf_, cell, *direction})
                        : consecutive_pages(chain));
    return true;
  }
  return false;
}

std::optional<Direction> Predictor::direction_from_last_chain(PageNumber leaf, int cell) {
  if (leaf == chain_leaf_) return cell < chain_cell_ ? Direction::backward : Direction::forward;
  if (trees_.parent_of(leaf) != trees_.parent_of(chain_leaf_)) return std::nullopt;
  const TreePage parent = trees_.look(trees_.parent_of(leaf));
  const std::optional<int> position = parent.position_of_child(leaf);
  for (const Direction direction : directions) {
    if (position && parent.child(*position - static_cast<int>(direction)) == chain_leaf_)
      return direction;
  }
  return std::nullopt;
}

// It takes three neighbours in a row.
bool Predictor::try_scan(PageNumber leaf) {
  const PageNumber parent_page = trees_.parent_of(leaf);
  const auto is_sibling = [&](const Leaf& other) {
    return trees_.parent_of(other.page) == parent_page;
  };
  if (parent_page == 0 || std::ranges::count_if(leaves_, is_sibling) < 2) return false;
  const TreePage parent = trees_.look(parent_page);
  const std::optional<int> position = parent.position_of_child(leaf);
  if (!position) return false;
  const auto was_read = [&](int place) {
    return parent.child(place) != 0 &&
           std::ranges::count(leaves_, parent.child(place), &Leaf::page) > 0;
  };
  const auto* direction = std::ranges::find_if(directions, [&](Direction each) {
    const int step = static_cast<int>(each);
    return was_read(*position - step) && was_read(*position - (2 * step));
  });
  if (direction == directions.end()) return false;
  start_run(next_leaves(trees_, leaf, *direction));
  return true;
}

// It takes two leaves of a table that have the rows of neighbouring entries in the latest index
// leaf. In a join, leaves of other tables come between the two.
bool Predictor::try_index_range(const Leaf& leaf) {
  if (rows_since_index_leaf_ < 2 || rows_since_index_leaf_ > max_idle_reads) return false;
  const TreePage index = trees_.look(index_leaf_);
  const auto was_read = [&](int cell) {
    if (cell < 0 || cell >= index.cell_count()) return false;
    const std::optional<Rowid> rowid = index.rowid_of_entry(cell);
    return !leaf.has(rowid) &&
           std::ranges::any_of(std::span(leaves_).first(3),
                               [&](const Leaf& other) { return other.has(rowid); });
  };
  for (int cell = 0; cell < index.cell_count(); ++cell) {
    if (!leaf.has(index.rowid_of_entry(cell))) continue;
    for (int distance = 1; distance <= max_skipped_entries; ++distance) {
      for (const Direction direction : directions) {
        if (!was_read(cell - (distance * static_cast<int>(direction)))) continue;
        start_run(next_rows(trees_, {index_leaf_, cell, direction}, leaf.page));
        return true;
      }
    }
  }
  return false;
}

}  // namespace pageio_sqlite
