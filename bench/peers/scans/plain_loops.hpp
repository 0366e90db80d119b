// What a program would do without a pool. Both throw if a read fails.
#pragma once

#include <liburing.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "aiobench/os/page_cache.hpp"

namespace peers {

// Reads the whole file through the page cache, 128 KiB at a time, going round `memory`. `advice` is
// for posix_fadvise.
void read_with_pread(const std::filesystem::path& path, int advice, std::span<std::byte> memory);

// Reads blocks directly, 256 at a time. Nothing is registered with the ring.
class BareRing {
 public:
  // `flags` are for the ring's set-up.
  BareRing(const std::filesystem::path& path, unsigned flags);
  BareRing(const BareRing&) = delete;
  BareRing& operator=(const BareRing&) = delete;
  ~BareRing() { io_uring_queue_exit(&ring_); }

  void read(std::span<const std::uint64_t> blocks, std::size_t block_bytes,
            std::span<std::byte> memory);

 private:
  static constexpr unsigned depth = 256;

  void check(int result, const char* operation) const;

  std::filesystem::path path_;
  aiobench::PageCache file_;
  io_uring ring_{};
};

}  // namespace peers
