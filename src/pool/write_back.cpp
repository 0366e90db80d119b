#include "pool/write_back.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.hpp"
#include "pool/latch.hpp"

namespace pageio::detail {
namespace {

using namespace state;

// As many as the lane holds of the largest pages.
constexpr std::size_t max_pages_per_cleaning = PageMemory::area_bytes / max_page_bytes;

void sort_by_place(std::span<PageSighting> pages) {
  std::ranges::sort(pages, {}, [](const PageSighting& page) {
    return std::pair(reinterpret_cast<std::uintptr_t>(page.file), page.block);
  });
}

}  // namespace

Result<void> WriteBack::clean(FrameId victim) {
  std::array<PageSighting, max_pages_per_cleaning> room;
  const std::scoped_lock lock(eviction_mutex_);
  const auto pages = std::span(room).first(store_.next_dirty(victim, room));
  sort_by_place(pages);
  for (const PageSighting& page : pages) {
    FrameState word = page.frame->word;
    if ((word & (mapped | dirty | exclusive)) == (mapped | dirty) &&
        page.frame->word.compare_exchange_strong(word, word + one_sharer)) {
      evictions_.add(page);
    }
  }
  Result<void> outcome = evictions_.flush();
  if (!outcome) store_.postpone(pages);
  return outcome;
}

Result<void> WriteBack::write_all(std::vector<PageSighting> pages) {
  if (pages.empty()) return {};
  sort_by_place(pages);
  Result<void> outcome;
  std::unique_lock lane(checkpoint_mutex_);
  for (const PageSighting& page : pages) {
    write_page(page, lane, outcome);
    if (checkpoints_.is_full()) keep_first_failure(outcome, checkpoints_.flush());
  }
  keep_first_failure(outcome, checkpoints_.flush());
  return outcome;
}

void WriteBack::write_page(const PageSighting& page, std::unique_lock<std::mutex>& lane,
                           Result<void>& outcome) {
  Frame& frame = *page.frame;
  for (;;) {
    FrameState word = frame.word;
    if (!has_any(word, mapped) || frame.file != page.file || frame.block != page.block) return;
    if (!has_any(word, dirty | writing)) return;
    // Others may be waiting for the pages in the lane, so it is emptied before any wait.
    if (has_any(word, writing | exclusive)) keep_first_failure(outcome, checkpoints_.flush());
    if (has_any(word, writing)) {
      wait_until_clear(frame, writing);  // If that write fails, the page is dirty again.
      continue;
    }
    // Becoming a sharer while a writer has the latch puts us before all later writers.
    if (!frame.word.compare_exchange_strong(word, word + one_sharer)) continue;
    if (has_any(word, exclusive)) {
      lane.unlock();  // The writer may need it, to close another file.
      wait_until_clear(frame, exclusive);
      lane.lock();
    }
    if (checkpoints_.add(page)) return;
  }
}

}  // namespace pageio::detail
