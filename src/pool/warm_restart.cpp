// Lists the pages that are in a pool, and reads such a list into one.
#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "base/errors.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

// Reads in the order of the file merge best, but the hottest pages should come first. So the list
// is sorted in this many parts.
constexpr std::size_t sorted_parts = 8;
constexpr std::uint32_t most_units_of_a_step = 128;

// It takes no pins, which could make a close or a truncation fail.
class WarmUp {
 public:
  WarmUp(std::shared_ptr<Pool> pool, PageList list)
      : pool_(std::move(pool)), pages_(std::move(list.pages)) {
    std::map<std::string, std::shared_ptr<OpenFile>> by_path;
    for (const auto& file : pool_->files().files()) by_path.emplace(file->path(), file);
    for (const std::filesystem::path& path : list.paths) {
      files_.push_back(by_path[path.native()]);
      tries_to_close_.push_back(files_.back() ? files_.back()->tries_to_close.load() : 0);
    }
  }

  std::uint64_t run() noexcept try {
    std::erase_if(pages_, [&](const PageList::Page& page) {
      return !files_[page.file] || page.block >= files_[page.file]->zeros_from || is_present(page);
    });
    pages_.resize(std::min<std::size_t>(pages_.size(), free_frames()));
    const std::size_t part = (pages_.size() / sorted_parts) + 1;
    for (std::size_t first = 0; first < pages_.size(); first += part) {
      std::ranges::sort(
          std::span(pages_).subspan(first, std::min(part, pages_.size() - first)), {},
          [](const PageList::Page& page) { return std::pair(page.file, page.block); });
    }
    Pages earlier;
    for (Pages rest = pages_; !rest.empty() && !pool_->files().is_closed() &&
                              pool_->store().partitions_with_room() != 0;) {
      const Pages step = start_step(rest);
      rest = rest.subspan(step.size());
      wait_for(std::exchange(earlier, step));
    }
    wait_for(earlier);
    return started_;
  } catch (const std::bad_alloc&) {
    return started_;
  }

 private:
  using Pages = std::span<const PageList::Page>;

  [[nodiscard]] bool is_present(const PageList::Page& page) const {
    return state::has_any(FrameStore::peek(*files_[page.file], page.block), state::mapped);
  }

  [[nodiscard]] std::size_t free_frames() const {
    std::size_t count = 0;
    for (std::uint32_t number = 0; number < pool_->store().partition_count(); ++number) {
      FrameStore::Partition& partition = pool_->store().partition(number);
      const os::Lock lock(partition.mutex);
      count += partition.replacement.room();
    }
    return count;
  }

  // Two steps are in flight, and keep to the device's depth together.
  Pages start_step(Pages pages) {
    OpenFile& file = *files_[pages[0].file];
    Device& device = *file.target().device;
    const std::uint32_t units = std::max(
        std::min({device.depth() / 2, most_units_of_a_step, pool_->io().slot_count() / 8}), 1U);
    pages = pages.first(Device::count_within(pages, units, pool_->store().page_bytes()));
    std::vector<BlockNumber> missing;
    for (const PageList::Page& page : pages) {
      if (!is_present(page)) missing.push_back(page.block);
    }
    // A close gives up on a file that keeps getting new reads.
    if (file.tries_to_close != tries_to_close_[pages[0].file] || missing.empty()) return pages;
    started_ += prefetch(*pool_, file, std::move(missing));
    if (device.depth() > 1) device.note_bulk(2 * units);
    return pages;
  }

  // Nobody is coming for these pages in particular, so they lose the protection of a prefetch.
  void wait_for(Pages pages) {
    for (const PageList::Page& page : pages) {
      const OpenFile& file = *files_[page.file];
      if (const auto read = pool_->store().read_under_way(file, page.block))
        pool_->io().wait(*read);
      FrameStore::end_reservation(file, page.block);
    }
  }

  std::shared_ptr<Pool> pool_;
  FileTable::Files files_;                     // Null for those that are not open.
  std::vector<std::uint32_t> tries_to_close_;  // Of each, at the start.
  std::vector<PageList::Page> pages_;
  std::uint64_t started_ = 0;
};

}  // namespace

PageList resident_pages(Pool& pool) {
  FrameStore& store = pool.store();
  const FileTable::Files files = pool.files().files();
  PageList list;
  for (const auto& file : files) list.paths.emplace_back(file->path());

  std::map<std::uint32_t, std::vector<PageList::Page>, std::greater<>> by_heat;
  for (FrameId id = 0; id < store.frame_count(); ++id) {
    const Frame& frame = store.frames()[id];
    if (!frame.word().has_any(state::valid)) continue;
    FrameStore::Partition& partition = store.partition_of(id);
    os::Lock lock(partition.mutex);
    if (!frame.word().has_all(state::mapped | state::valid)) continue;
    const FrameSnapshot page = store.snapshot(id);
    const std::uint32_t heat = partition.replacement.heat_of(id);
    lock.unlock();
    const auto file = std::ranges::lower_bound(files, page.file_id, {}, &OpenFile::id);
    if (file != files.end() && (*file)->id == page.file_id)
      by_heat[heat].push_back({static_cast<std::uint32_t>(file - files.begin()), page.block});
  }
  for (const auto& pages : by_heat | std::views::values)
    list.pages.insert(list.pages.end(), pages.begin(), pages.end());
  return list;
}

Result<void> warm_up(const std::shared_ptr<Pool>& pool, PageList list,
                     std::function<void(std::uint64_t)> on_end) {
  constexpr const char* operation = "warm up";
  if (auto open = pool->check_open(operation); !open) return open;
  for (const PageList::Page& page : list.pages) {
    if (page.file < list.paths.size()) continue;
    return explained(Errc::invalid_argument, operation, "a page is of file ", page.file,
                     ", but the list has ", list.paths.size(), " paths");
  }
  return pool->io().helpers().add(Helpers::Work::warm_up, [work = WarmUp(pool, std::move(list)),
                                                           on_end = std::move(on_end)]() mutable {
    const std::uint64_t pages = work.run();
    if (on_end) on_end(pages);
  });
}

}  // namespace pageio::detail
