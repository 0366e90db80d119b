// The files, descriptors and memory that the threads work on.
#pragma once

#include <pageio/pageio.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>

#include "aiobench/os/scratch_file.hpp"
#include "peers/threads/bench.hpp"

namespace peers {

inline constexpr std::size_t small_page_bytes = 4096;
inline constexpr std::uint64_t min_frames = 128;  // Enough for each of 64 threads to pin a page.

// An unnamed file of random pages without checksums. It starts outside the page cache.
struct RandomFile : aiobench::ScratchFile {
  RandomFile(const Bench& bench, std::uint64_t page_count);

  // Reads it into the page cache without read-ahead, so that each page gets a folio of its own.
  void load_in_small_folios() const;

  std::uint64_t pages;
};

// Calls `load` before any timing for which the page cache lacks some of the file: a kernel may
// reclaim it even while memory is free. Warns if that happens during a timing.
Trial keeping_cached(const Bench& bench, const RandomFile& data, std::function<void()> load,
                     Trial trial);

// A pool of its own with one file in it. Throws pageio::BadResultAccess if either cannot be opened.
struct PooledFile {
  PooledFile(const RandomFile& data, std::uint64_t frames, pageio::FileOptions options = {},
             pageio::Method method = pageio::Method::automatic);

  // Reads every page once.
  void load() const;

  pageio::BufferPool pool;
  pageio::File file;
};

// A descriptor with the kernel's read-ahead turned off. Its members throw when they fail.
class PlainFile {
 public:
  PlainFile(const RandomFile& data, int flags);
  PlainFile(const PlainFile&) = delete;
  PlainFile& operator=(const PlainFile&) = delete;
  ~PlainFile();

  void read(pageio::BlockNumber block, std::span<std::byte> page) const;
  void write(pageio::BlockNumber block, std::span<const std::byte> page) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// Writable pages whose memory is all mapped, in huge pages where the system gives them.
class MappedPages {
 public:
  explicit MappedPages(std::uint64_t pages) : MappedPages(pages, -1) {}  // Of no file.
  explicit MappedPages(const RandomFile& data) : MappedPages(data.pages, data.descriptor()) {}
  MappedPages(const MappedPages&) = delete;
  MappedPages& operator=(const MappedPages&) = delete;
  ~MappedPages();

  // Writes to every page, which maps it. The constructor has done so once.
  void touch() const;

  // A copy of it is valid as long as the mapping.
  struct View {
    std::span<std::byte> operator[](pageio::BlockNumber block) const {
      return {start + (block * small_page_bytes), small_page_bytes};
    }

    std::byte* start;
  };
  [[nodiscard]] View view() const { return {start_}; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {start_, bytes_}; }

 private:
  MappedPages(std::uint64_t pages, int descriptor);

  std::size_t bytes_;
  std::byte* start_;
};

}  // namespace peers
