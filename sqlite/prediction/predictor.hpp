// Watches the reads of one connection, and has the pages that will follow read ahead.
//
// A miss that was not foreseen is tried against each pattern in guesses.hpp. If one fits, a run
// starts, which keeps a window of pages on their way. The window starts small, because the
// predictor cannot see a LIMIT, and grows as SQLite takes its pages. A run ends when it finds
// nothing left to read, or SQLite stops following it. So while pages hit, there is next to nothing
// to do.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "sqlite/prediction/guesses.hpp"

namespace pageio_sqlite {

// Not thread-safe. It never changes a page, so a wrong guess costs only reads.
class Predictor {
 public:
  Predictor(PageSource& source, std::size_t max_window_pages)
      : trees_(source), max_window_(max_window_pages) {}
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  // Call these two around each read. `bytes` is as for TreePage, or empty if SQLite read only a
  // part.
  void before_read(PageNumber page, bool is_in_pool);
  void after_read(PageNumber page, Bytes bytes);

  // While this holds, `note_hit` may take the place of both. It puts nearly all of their work off
  // until the next miss, which may never come.
  [[nodiscard]] bool is_idle() const { return runs_.empty(); }
  void end_runs() { runs_.clear(); }
  void note_earlier_read(PageNumber page) { hits_[hit_count_++ % hits_.size()] = page; }
  void note_hit(PageNumber page, Bytes bytes) {
    note_earlier_read(page);
    if (!is_known_parent(page) && TreePage::is_interior(bytes[0])) note_parent(page, bytes);
  }
  [[nodiscard]] bool is_known_parent(PageNumber page) const {
    return noted_[page % noted_.size()] == page;
  }

 private:
  struct Run {
    Guess guess;
    std::deque<PageNumber> expected{};
    std::size_t taken = 0;
    std::size_t needless = 0;    // Its latest pages, which were there already.
    std::uint64_t last_use = 0;  // In `reads_`.
  };

  // A leaf that SQLite has read. The rowids are for a table's.
  struct Leaf {
    [[nodiscard]] bool has(std::optional<Rowid> rowid) const {
      return rowid >= first && rowid <= last;
    }

    PageNumber page = 0;
    Rowid first = 1;
    Rowid last = 0;
  };

  void note_parent(PageNumber page, Bytes bytes);
  void catch_up();
  bool follow_runs(PageNumber page);
  void start_run(Guess guess);
  bool extend(Run& run);

  // Each starts a run, if its pattern fits the page that was missed.
  bool try_chains(PageNumber page);
  bool try_scan(PageNumber leaf);
  bool try_index_range(const Leaf& leaf);
  [[nodiscard]] std::optional<Direction> direction_from_last_chain(PageNumber leaf, int cell);

  Trees trees_;
  const std::size_t max_window_;
  std::vector<Run> runs_;
  std::uint64_t reads_ = 0;
  bool is_unforeseen_ = false;  // The present read is a miss that nothing has explained yet.

  std::array<PageNumber, 256> hits_{};  // A ring of the latest that were put off.
  std::size_t hit_count_ = 0;
  std::array<PageNumber, 1024> noted_{};  // Interior pages whose children have been noted.

  std::array<Leaf, 8> leaves_{};  // The latest first.
  PageNumber index_leaf_ = 0;
  std::uint64_t rows_since_index_leaf_ = 0;
  PageNumber chain_leaf_ = 0;  // These two are where the latest overflow chain began.
  int chain_cell_ = 0;
  PageNumber last_page_ = 0;
  std::uint64_t ascending_reads_ = 0;
};

}  // namespace pageio_sqlite
