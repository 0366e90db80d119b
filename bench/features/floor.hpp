// The bare system calls that do a pool's work. They fill as much memory as the pool would, and keep
// the same promises: a file is locked, space is reserved, and no page is overwritten before its
// copy is durable. They find nothing again, so every read goes to the file.
#pragma once

#include <linux/aio_abi.h>

#include <array>
#include <span>

#include "features/suite.hpp"

namespace features {

struct Shape {
  [[nodiscard]] constexpr std::size_t bytes() const { return frames * page_bytes; }

  std::size_t frames = 16384;
  std::size_t page_bytes = 8 * kib;
};

enum class Access : std::uint8_t { read, direct, write, create };

constexpr pageio::OpenMode mode_for(Access access) {
  using enum pageio::OpenMode;
  return std::array{read_only, read_only, read_write, create_new}.at(
      static_cast<std::size_t>(access));
}

class Floor {
 public:
  static constexpr const char* name = "floor";

  explicit Floor(Shape shape);
  Floor(const Floor&) = delete;
  Floor& operator=(const Floor&) = delete;
  ~Floor();

  [[nodiscard]] std::byte* frame(std::size_t number) const {
    return memory_ + (number * shape_.page_bytes);
  }

  void touch_all_of(std::size_t number) const {
    for (std::size_t at = 0; at < shape_.page_bytes; at += 64) touch(frame(number) + at);
  }

  void open(const Path& path, Access access = Access::read);
  void close_last();

  void read(BlockNumber block, std::size_t file = 0) { read_run(block, 1, file); }
  void overwrite(BlockNumber block, int filler, std::size_t file = 0);

  void scan_range(BlockNumber first, BlockNumber end);
  void scan_list(const Blocks& blocks) { read_at_depth(blocks, max_depth); }
  void scan_callback(const Blocks& blocks) { scan_list(blocks); }
  void read_batch(const Blocks& blocks) { scan_list(blocks); }
  void read_at_depth(std::span<const BlockNumber> blocks, std::size_t depth);

  void extend(std::uint64_t pages);
  void truncate(std::uint64_t pages);
  void flush() { checkpoint(); }
  void checkpoint();
  void resize(std::size_t bytes);

 private:
  static constexpr std::size_t max_depth = 256;

  struct OpenFile {
    int descriptor;
    Access access;
    std::uint64_t pages;
    std::uint64_t durable_pages;  // The others need no copies.
  };

  std::byte* next_frames(std::size_t count);
  void read_run(BlockNumber first, std::size_t count, std::size_t file);
  void write_back();
  [[nodiscard]] std::int64_t offset_of(std::uint64_t pages) const {
    return static_cast<std::int64_t>(pages * shape_.page_bytes);
  }

  Shape shape_;
  std::byte* memory_;
  std::size_t next_frame_ = 0;
  std::vector<OpenFile> files_;
  std::vector<std::pair<std::size_t, BlockNumber>> dirty_;  // They are in the first frames.
  std::vector<std::size_t> unsynced_;
  int copies_ = -1;
};

}  // namespace features
