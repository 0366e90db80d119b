#include "sqlite/pool.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "sqlite/sqlite.hpp"

namespace pageio_sqlite {
namespace {

constexpr std::uint32_t min_page_bytes = 1024;

// Enough for the full windows of a few runs, if none of their reads merge.
constexpr std::uint32_t max_requests = 4096;

// A pool reserves the disk space that it grows by, so that a full disk shows at once. SQLite
// announces real growth with a hint. A leap without one may come from a damaged journal, and is
// left to the stock VFS.
constexpr std::uint64_t max_unannounced_growth = std::uint64_t{1} << 20;

}  // namespace

std::optional<PageLayout> PageLayout::in(Bytes header) {
  if (header.size() < header_bytes || std::memcmp(header.data(), "SQLite format 3", 16) != 0)
    return std::nullopt;
  // The size is big-endian, but 1 stands for 65,536.
  const std::uint32_t page_bytes =
      (std::uint32_t{header[16]} << 8) | (std::uint32_t{header[17]} << 16);
  if (!std::has_single_bit(page_bytes) || page_bytes < min_page_bytes || page_bytes > 65536)
    return std::nullopt;
  return PageLayout{page_bytes, page_bytes - header[20]};
}

int Pool::open(int descriptor, const Settings& settings) {
  settings_ = settings;
  pageio_pool_options pool_options{};
  pool_options.struct_size = sizeof pool_options;
  pool_options.pool_bytes = settings.pool_bytes;
  pool_options.page_bytes = layout_.page_bytes;
  pool_options.method = settings.method;
  pool_options.max_requests = max_requests;
  pageio_pool* pool = nullptr;
  if (const int code = pageio_pool_open(&pool_options, &pool)) return code;
  pool_.reset(pool);

  pageio_file_options options{};
  options.struct_size = sizeof options;
  options.mode = PAGEIO_OPEN_READ_WRITE;
  options.direct = settings.direct ? 1 : 0;
  options.no_lock = 1;
  options.no_repair_torn_pages = 1;  // SQLite's journal has page images.
  pageio_file* file = nullptr;
  int code = pageio_file_open_descriptor(pool, descriptor, &options, &file);
  // It depends on the size of the pages, which a VACUUM can change, so it is no reason to fail.
  if (code == PAGEIO_DIRECT_IO_UNSUPPORTED) {
    sqlite3_log(SQLITE_WARNING, "pageio: going on without direct=1: %s", pageio_last_error());
    options.direct = 0;
    settings_.direct = false;
    code = pageio_file_open_descriptor(pool, descriptor, &options, &file);
  }
  file_.reset(file);
  return code != PAGEIO_OK ? code : pageio_pool_method(pool, &settings_.method);
}

bool Pool::can_resize(std::uint64_t bytes) const {
  return bytes > 0 && bytes % layout_.page_bytes == 0 &&
         bytes <= size_bytes() + max_unannounced_growth;
}

bool Pool::can_write(Bytes bytes, std::uint64_t offset) const {
  return bytes.size() == layout_.page_bytes && can_resize(offset + bytes.size()) &&
         (offset > 0 || PageLayout::in(bytes) == layout_);
}

int Pool::write(Bytes page, std::uint64_t offset) const {
  const std::uint64_t block = offset / layout_.page_bytes;
  if (offset >= size_bytes()) {
    if (const int code = pageio_file_grow_to(file(), block + 1)) return code;
  }
  pageio_page frame{};
  if (const int code = pageio_file_overwrite(file(), block, &frame)) return code;
  std::memcpy(frame.bytes, page.data(), page.size());
  pageio_page_release(&frame);
  return PAGEIO_OK;
}

int Pool::resize(std::uint64_t bytes) const {
  const std::uint64_t pages = bytes / layout_.page_bytes;
  return bytes > size_bytes() ? pageio_file_grow_to(file(), pages)
                              : pageio_file_truncate(file(), pages);
}

int sqlite_code_of(int code, int otherwise) {
  if (code == PAGEIO_OK) return SQLITE_OK;
  if (code == -ENOSPC || code == -EDQUOT) otherwise = SQLITE_FULL;
  if (code == PAGEIO_OUT_OF_MEMORY && otherwise != SQLITE_CANTOPEN) otherwise = SQLITE_IOERR_NOMEM;
  sqlite3_log(otherwise, "pageio: %s", pageio_last_error());
  return otherwise;
}

}  // namespace pageio_sqlite
