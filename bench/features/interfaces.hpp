// A pool and its files, through C++ and through C. Both have the members of `Floor`, so that a row
// is written once. Every option that is not named has its default.
#pragma once

#include <pageio/pageio.h>

#include <cstring>
#include <span>
#include <stdexcept>

#include "features/floor.hpp"

namespace features {

struct Cpp {
  static constexpr const char* name = "cpp";

  explicit Cpp(Shape shape)
      : pool(pageio::BufferPool::open({.pool_bytes = shape.bytes(),
                                       .page_bytes = shape.page_bytes,
                                       .io = {.method = settings().method}})
                 .value()) {}

  void open(const Path& path, Access access = Access::read) {
    files.push_back(
        pool.open_file(path, {.mode = mode_for(access), .direct = access == Access::direct})
            .value());
  }
  void close_last() {
    files.back().close().value();
    files.pop_back();
  }

  void read(BlockNumber block, std::size_t file = 0) const {
    const pageio::ReadGuard page = files[file].read(block).value();
    touch(page.bytes().data());
  }
  void latch(BlockNumber block) const { files[0].write(block).value(); }
  void change(BlockNumber block) const {
    pageio::WriteGuard page = files[0].write(block).value();
    page.bytes()[8] = std::byte{1};
    page.mark_dirty();
  }
  void overwrite(BlockNumber block, int filler, std::size_t file = 0) const {
    const pageio::WriteGuard page = files[file].overwrite(block).value();
    std::memset(page.bytes().data(), filler, page.bytes().size());
  }

  void scan_range(BlockNumber first, BlockNumber end) const {
    drain(files[0].stream(pageio::BlockRange::between(first, end)).value());
  }
  void scan_list(const Blocks& blocks) const { drain(files[0].stream(blocks).value()); }
  void scan_callback(std::span<const BlockNumber> blocks) const {
    const auto next = [at = blocks.begin(), end = blocks.end()]() mutable {
      return at != end ? pageio::NextBlock(*at++) : std::nullopt;
    };
    drain(files[0].stream(next).value());
  }
  void read_batch(const Blocks& blocks) const {
    files[0].prefetch(blocks).value();
    for (const BlockNumber block : blocks) read(block);
  }

  void extend(std::uint64_t pages) const { files[0].extend(pages).value(); }
  void truncate(std::uint64_t pages) const { files[0].truncate(pages).value(); }
  void flush() const { files[0].flush().value(); }
  void checkpoint() const { pool.checkpoint().value(); }
  void resize(std::size_t bytes) const { pool.resize(bytes).value(); }

  static void drain(pageio::ReadStream stream) {
    while (auto pin = stream.next()) {
      const pageio::ReadGuard page = std::move(*pin).value().read();
      touch(page.bytes().data());
    }
  }

  pageio::BufferPool pool;
  std::vector<pageio::File> files;
};

// Zeros are a C structure's defaults.
template <class Structure>
Structure sized() {
  Structure structure{};
  structure.struct_size = sizeof structure;
  return structure;
}

inline void succeed(int code) {
  if (code != PAGEIO_OK) throw std::runtime_error(pageio_last_error());
}

inline void touch_and_release(pageio_page& page) {
  touch(page.bytes);
  pageio_page_release(&page);
}

// NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): a call fills in each page.
struct C {
  static constexpr const char* name = "c";

  explicit C(Shape shape) {
    auto options = sized<pageio_pool_options>();
    options.pool_bytes = shape.bytes();
    options.page_bytes = static_cast<std::uint32_t>(shape.page_bytes);
    options.method = static_cast<std::uint32_t>(settings().method);
    succeed(pageio_pool_open(&options, &pool));
  }
  C(const C&) = delete;
  C& operator=(const C&) = delete;
  ~C() {
    for (pageio_file* file : files) pageio_file_free(file);
    pageio_pool_free(pool);
  }

  void open(const Path& path, Access access = Access::read) {
    auto options = sized<pageio_file_options>();
    options.mode = static_cast<std::uint32_t>(mode_for(access));
    options.direct = access == Access::direct ? 1 : 0;
    succeed(pageio_file_open(pool, path.c_str(), &options, &files.emplace_back()));
  }
  void close_last() {
    succeed(pageio_file_close(files.back()));
    pageio_file_free(files.back());
    files.pop_back();
  }

  void read(BlockNumber block, std::size_t file = 0) const {
    pageio_page page;
    succeed(pageio_file_pin(files[file], block, PAGEIO_LATCH_SHARED, &page));
    touch_and_release(page);
  }
  void latch(BlockNumber block) const {
    pageio_page page;
    succeed(pageio_file_pin(files[0], block, PAGEIO_LATCH_EXCLUSIVE, &page));
    pageio_page_release(&page);
  }
  void change(BlockNumber block) const {
    pageio_page page;
    succeed(pageio_file_pin(files[0], block, PAGEIO_LATCH_EXCLUSIVE, &page));
    static_cast<char*>(page.bytes)[8] = 1;
    succeed(pageio_page_mark_dirty(&page));
    pageio_page_release(&page);
  }
  void overwrite(BlockNumber block, int filler, std::size_t file = 0) const {
    pageio_page page;
    succeed(pageio_file_overwrite(files[file], block, &page));
    std::memset(page.bytes, filler, page.size);
    pageio_page_release(&page);
  }

  void scan_range(BlockNumber first, BlockNumber end) const {
    drain([&](auto* stream) {
      return pageio_stream_open_range(files[0], first, end, nullptr, stream);
    });
  }
  void scan_list(const Blocks& blocks) const {
    drain([&](auto* stream) {
      return pageio_stream_open_list(files[0], blocks.data(), blocks.size(), nullptr, stream);
    });
  }
  void scan_callback(std::span<const BlockNumber> blocks) const {
    const auto next = [](void* context, std::uint64_t* block, std::uint64_t* /*tag*/) -> int {
      auto& rest = *static_cast<std::span<const BlockNumber>*>(context);
      if (rest.empty()) return PAGEIO_END;
      *block = std::exchange(rest, rest.subspan(1)).front();
      return PAGEIO_OK;
    };
    drain([&](auto* stream) {
      return pageio_stream_open_callback(files[0], next, &blocks, nullptr, stream);
    });
  }
  void read_batch(const Blocks& blocks) const {
    succeed(pageio_file_prefetch(files[0], blocks.data(), blocks.size(), nullptr));
    for (const BlockNumber block : blocks) read(block);
  }

  void extend(std::uint64_t pages) const { succeed(pageio_file_extend(files[0], pages, nullptr)); }
  void truncate(std::uint64_t pages) const { succeed(pageio_file_truncate(files[0], pages)); }
  void flush() const { succeed(pageio_file_flush(files[0])); }
  void checkpoint() const { succeed(pageio_pool_checkpoint(pool, nullptr)); }
  void resize(std::size_t bytes) const { succeed(pageio_pool_resize(pool, bytes)); }

  template <class Open>
  static void drain(Open open) {
    pageio_stream* stream = nullptr;
    int code = open(&stream);
    for (pageio_page page; code == PAGEIO_OK;) {
      code = pageio_stream_next(stream, PAGEIO_LATCH_SHARED, &page);
      if (code == PAGEIO_OK) touch_and_release(page);
    }
    pageio_stream_free(stream);
    if (code != PAGEIO_END) succeed(code);
  }

  pageio_pool* pool = nullptr;
  std::vector<pageio_file*> files;
};
// NOLINTEND(cppcoreguidelines-pro-type-member-init)

// Calls `body(state, open)` for each interface. `open()` gives its pool, of that shape.
template <class... Interfaces, class Body>
void add_rows(const std::string& name, std::int64_t turns, Shape shape, const Body& body) {
  (add_row(name + '/' + Interfaces::name, turns,
           [=](State& state) { body(state, [&] { return Interfaces(shape); }); }),
   ...);
}

template <class Body>
void add_for_all(const std::string& name, std::int64_t turns, Shape shape, const Body& body) {
  add_rows<Floor, Cpp, C>(name, turns, shape, body);
}

// So that no row pays for the first touch of its memory.
template <class Pool>
void read_in(Pool& pool, std::uint64_t pages) {
  for (BlockNumber block = 0; block < pages; ++block) pool.read(block);
}

}  // namespace features
