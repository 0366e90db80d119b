// A database file in a pool of its own, by way of pageio's C API.
#pragma once

#include <pageio/pageio.h>

#include <memory>
#include <optional>
#include <span>

#include "sqlite/prediction/tree_page.hpp"
#include "sqlite/settings.hpp"

namespace pageio_sqlite {

// What the first bytes of a database say about its pages.
struct PageLayout {
  static constexpr std::size_t header_bytes = 21;

  // Nothing unless they are a database's, and a pool can hold its pages.
  static std::optional<PageLayout> in(Bytes header);

  friend bool operator==(PageLayout, PageLayout) = default;

  std::uint32_t page_bytes = 0;
  std::uint32_t usable_bytes = 0;  // Without those that are reserved at the end.
};

// A page under its shared latch, or none.
class HeldPage {
 public:
  HeldPage() = default;
  HeldPage(const HeldPage&) = delete;
  HeldPage& operator=(const HeldPage&) = delete;
  ~HeldPage() { release(); }

  // These two let go of the last page first. They return pageio's codes.
  int read(pageio_file* file, std::uint64_t block) {
    release();
    return pageio_file_pin(file, block, PAGEIO_LATCH_SHARED, &page_);
  }
  int try_read(pageio_file* file, std::uint64_t block) {
    release();
    return pageio_file_try_pin(file, block, PAGEIO_LATCH_SHARED, &page_);
  }
  void release() {
    if (page_.bytes != nullptr) pageio_page_release(&page_);
  }

  [[nodiscard]] Bytes bytes() const {
    return {static_cast<const std::uint8_t*>(page_.bytes), page_.size};
  }

 private:
  pageio_page page_{};
};

// Thread-safe once it is open. The members return pageio's codes. It never syncs, which is left to
// the stock VFS. Destroying it drops what has not been written back.
class Pool {
 public:
  explicit Pool(PageLayout layout) : layout_(layout) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    if (pool_) pageio_pool_discard(pool_.get());
  }

  int open(int descriptor, const Settings& settings);

  [[nodiscard]] PageLayout layout() const { return layout_; }
  [[nodiscard]] pageio_file* file() const { return file_.get(); }
  [[nodiscard]] std::uint64_t size_bytes() const {
    return pageio_file_block_count(file()) * layout_.page_bytes;
  }
  // As they really are.
  [[nodiscard]] const Settings& settings() const { return settings_; }

  [[nodiscard]] bool can_resize(std::uint64_t bytes) const;
  // Whether this is one whole page, which leaves the layout as it is.
  [[nodiscard]] bool can_write(Bytes bytes, std::uint64_t offset) const;

  int write(Bytes page, std::uint64_t offset) const;
  int resize(std::uint64_t bytes) const;
  int write_back() const { return pageio_file_write_back(file()); }

 private:
  const PageLayout layout_;
  Settings settings_;
  std::unique_ptr<pageio_pool, void (*)(pageio_pool*)> pool_{nullptr, pageio_pool_free};
  std::unique_ptr<pageio_file, void (*)(pageio_file*)> file_{nullptr, pageio_file_free};
};

// Logs the thread's last failure of pageio's, and gives SQLite's code for it: `otherwise`, unless
// there is a closer one. 0 stays 0.
int sqlite_code_of(int code, int otherwise);

}  // namespace pageio_sqlite
