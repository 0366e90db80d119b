// The pages of a database in a pool, which only ever reads them.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <atomic>
#include <bit>
#include <memory>
#include <string>

#include "sqlite/settings.hpp"

namespace pageio_sqlite {

inline bool fits_a_pool(std::size_t page_bytes) {
  return std::has_single_bit(page_bytes) && page_bytes >= pageio::min_page_bytes &&
         page_bytes <= pageio::max_page_bytes;
}

// Thread-safe.
class Pool {
 public:
  // One of its own, if the settings have a size. Otherwise the one that this process has for such
  // pages and that method, which lasts as long as the process does. Null after a failure.
  static std::shared_ptr<Pool> of(const Settings& settings, std::size_t page_bytes,
                                  std::string& failure);
  static void forget_shared_in_child();

  explicit Pool(pageio::BufferPool opened) : buffers(std::move(opened)) {}

  // Open cursors must not take the frames that reads need, so they get a quarter of them.
  [[nodiscard]] bool try_lend(std::ptrdiff_t count);
  void take_back(std::ptrdiff_t count) { frames_to_lend_ += count; }

  const pageio::BufferPool buffers;
  const std::size_t page_bytes = buffers.page_bytes();
  const std::size_t frames = buffers.frame_count();

 private:
  std::atomic<std::ptrdiff_t> frames_to_lend_{static_cast<std::ptrdiff_t>(frames / 4)};
};

// Thread-safe. It may exist only while the process owns the database, since it closes a descriptor.
class Cache {
 public:
  // It takes over `descriptor`, even if it fails. Null after a failure, which it logs.
  static std::shared_ptr<const Cache> open(std::shared_ptr<Pool> pool, int descriptor, bool direct);

  Cache(std::shared_ptr<Pool> its_pool, int descriptor)
      : pool(std::move(its_pool)), descriptor_(descriptor) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  const std::shared_ptr<Pool> pool;
  pageio::File file;
  bool is_direct = false;
  mutable std::atomic<std::uint64_t> pages_swept = 0;  // The file counts them as misses.

 private:
  const int descriptor_;
};

}  // namespace pageio_sqlite
