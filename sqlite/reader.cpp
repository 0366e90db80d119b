#include "sqlite/reader.hpp"

#include <algorithm>

#include "sqlite/device_wait.hpp"

namespace pageio_sqlite {
namespace {

// A window of so many bytes keeps a device busy with merged reads.
constexpr std::size_t max_window_bytes = std::size_t{4} << 20;

// Each page may need a request of its own, and the pool has only so many.
constexpr std::size_t max_window_requests = 1024;

constexpr std::size_t place_of_reserved_bytes = 20;  // In the first page.

constexpr int misses_of_a_cold_spell = 8;

// One connection is lent so many pages at most, and asks the pool for room for a path at a time.
constexpr std::ptrdiff_t max_lent_pages = 64;
constexpr std::ptrdiff_t pages_of_a_path = 4;

// A prefetched page is kept only until half a pool has come in, and a query can have several runs.
std::size_t max_window_pages(const Pool& pool) {
  return std::min({max_window_bytes / pool.page_bytes, pool.frames / 16, max_window_requests});
}

}  // namespace

Reader::Reader(std::shared_ptr<const Cache> cache, std::span<const PageNumber> earlier)
    : cache_(std::move(cache)), predictor_(*this, max_window_pages(*cache_->pool)) {
  if (const Bytes first = look(1); !first.empty()) usable_bytes_ -= first[place_of_reserved_bytes];
  looked_at_.release();
  for (const PageNumber page : earlier) predictor_.note_earlier_read(page);
}

pageio::ReadGuard Reader::read(pageio::BlockNumber block) try {
  const auto number = static_cast<PageNumber>(block + 1);
  pageio::ReadGuard page;
  // Reading ahead gains nothing while the kernel has the pages, and costs as much as their misses.
  const bool is_cold = cache_->is_direct || cold_misses_left_ > 0 || !predictor_.is_idle();
  const bool was_sweeping = sweep_.is_on();
  if (was_sweeping) sweep_.before_read(block, is_cold);
  if (std::optional<pageio::Pin> pin = cache_->file.try_pin(block)) page = std::move(*pin).read();
  const bool is_hit = static_cast<bool>(page);
  if (!is_hit && sweep_.is_left_to_kernel()) return page;
  if (!is_hit || !predictor_.is_idle()) sweep_.before_read(block, is_cold);
  if (sweep_.is_on() && !was_sweeping) predictor_.end_runs();

  const bool predicts = !sweep_.is_on() && (!predictor_.is_idle() || (!is_hit && is_cold));
  if (predicts) predictor_.before_read(number, is_hit);
  looked_at_.release();
  if (!is_hit) {
    const DeviceWait wait;
    page = cache_->file.read(block).value_or(pageio::ReadGuard());
    cold_misses_left_ =
        wait.has_happened() ? misses_of_a_cold_spell : std::max(cold_misses_left_ - 1, 0);
  }
  if (is_hit) TreePage(number, usable_part(page)).prefetch_cells();
  if (page && predicts) predictor_.after_read(number, usable_part(page));
  if (page && !predicts) predictor_.note_hit(number, usable_part(page));
  looked_at_.release();
  return page;
} catch (const std::bad_alloc&) {
  looked_at_.release();
  return {};
}

Bytes Reader::usable_part(const pageio::ReadGuard& page) const {
  return {reinterpret_cast<const std::uint8_t*>(page.bytes().data()), usable_bytes_};
}

Bytes Reader::look(PageNumber page) {
  looked_at_.release();
  if (page > 0 && page <= cache_->file.block_count())
    looked_at_ = cache_->file.read(page - 1).value_or(pageio::ReadGuard());
  return looked_at_ ? usable_part(looked_at_) : Bytes();
}

// Page 0 becomes a block past any end, which is passed over.
std::size_t Reader::prefetch(std::span<const PageNumber> pages) {
  looked_at_.release();
  std::vector<pageio::BlockNumber> blocks(pages.size());
  std::ranges::transform(pages, blocks.begin(), [](std::uint64_t page) { return page - 1; });
  return cache_->file.prefetch(blocks).value_or(0U);
}

// SQLite parses a lent page at each visit, but a copy only once. Interior pages are few and hot, so
// they are best kept in its own cache.
const void* LentPages::lend(Reader& reader, pageio::BlockNumber block) {
  if (reader.is_interior(block)) return nullptr;
  if (pool_ != reader.cache().pool) {
    if (!pages_.empty()) return nullptr;
    return_room();
    pool_ = reader.cache().pool;
  }
  if (std::ssize(pages_) == room_) {
    if (room_ == max_lent_pages || !pool_->try_lend(pages_of_a_path)) return nullptr;
    room_ += pages_of_a_path;
  }
  pageio::ReadGuard page = reader.read(block);
  if (page) return pages_.emplace_back(std::move(page)).bytes().data();
  if (pages_.empty()) return_room();
  return nullptr;
}

bool LentPages::take_back(const void* bytes) {
  const auto found = std::ranges::find(
      pages_, bytes,
      [](const pageio::ReadGuard& page) -> const void* { return page.bytes().data(); });
  if (found == pages_.end()) return false;
  *found = std::move(pages_.back());
  pages_.pop_back();
  if (pages_.empty()) return_room();
  return true;
}

void LentPages::return_room() {
  if (room_ > 0) pool_->take_back(std::exchange(room_, 0));
}

}  // namespace pageio_sqlite
