// One connection's reads of a cache.
#pragma once

#include <optional>
#include <vector>

#include "sqlite/cache.hpp"
#include "sqlite/prediction/predictor.hpp"
#include "sqlite/sweep.hpp"

namespace pageio_sqlite {

// For one thread at a time. When it cannot give a page, for whatever cause, the stock VFS is asked.
class Reader final : private PageSource {
 public:
  // `earlier` are the pages that the connection has read without it, the roots of its trees too.
  Reader(std::shared_ptr<const Cache> cache, std::span<const PageNumber> earlier);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  [[nodiscard]] const Cache& cache() const { return *cache_; }

  // Empty if the stock VFS is to read it.
  pageio::ReadGuard read(pageio::BlockNumber block);
  [[nodiscard]] bool is_interior(pageio::BlockNumber block) const {  // It can be wrong.
    return predictor_.is_known_parent(static_cast<PageNumber>(block + 1));
  }
  void end_transaction() { sweep_.stop(); }

 private:
  Bytes look(PageNumber page) override;
  std::size_t prefetch(std::span<const PageNumber> pages) override;
  [[nodiscard]] Bytes usable_part(const pageio::ReadGuard& page) const;

  const std::shared_ptr<const Cache> cache_;
  std::size_t usable_bytes_ = cache_->pool->page_bytes;  // Without those reserved at a page's end.
  Predictor predictor_;
  Sweep sweep_{*cache_};
  int cold_misses_left_ = 0;
  pageio::ReadGuard looked_at_;  // Only during a read.
};

// The pages that SQLite is using in place, from xFetch until xUnfetch.
class LentPages {
 public:
  LentPages() = default;
  LentPages(const LentPages&) = delete;
  LentPages& operator=(const LentPages&) = delete;
  ~LentPages() { return_room(); }

  // Null if SQLite must take a copy.
  const void* lend(Reader& reader, pageio::BlockNumber block);
  bool take_back(const void* bytes);  // False if it is not one of these.

 private:
  void return_room();

  std::vector<pageio::ReadGuard> pages_;
  std::shared_ptr<Pool> pool_;
  std::ptrdiff_t room_ = 0;  // What that pool has granted.
};

}  // namespace pageio_sqlite
