// A few buffers through which one ring's small direct reads go.
//
// A virtual disk is a thread of the machine's host, which copies each page into our memory. That is
// about a tenth faster for memory that it has used of late than for the next frame of a large pool,
// and our own copy from there costs less than that.
#pragma once

#include <sys/mman.h>

#include <pageio/io_method.hpp>

#include <algorithm>
#include <vector>

#include "os/memory.hpp"

namespace pageio::detail {

// For one thread. All the buffers have the size of the first read that gets one.
class BounceBuffers {
 public:
  explicit BounceBuffers(const MethodContext& context)
      : memory_(context.memory), by_slot_(context.max_requests) {
    free_.reserve(area_.size() / min_bytes);
    area_.prefer_huge_pages();
    // After a fork, the kernel could move a page away from under a read.
    if (os::advise(area_.items(), MADV_DONTFORK) != 0) bytes_ = 1;
  }

  // Null if the request must go straight to its frames.
  std::byte* take(const IoRequest& request) {
    if (request.operation != IoOperation::read || !request.file.direct ||
        request.segments.size() != 1 || request.bytes < min_bytes || request.bytes > max_bytes)
      return nullptr;
    if (bytes_ == 0) {
      bytes_ = request.bytes;
      for (std::size_t count = area_.size() / bytes_; count-- > 0;)
        free_.push_back(&area_[count * bytes_]);
    }
    if (request.bytes != bytes_ || free_.empty()) return nullptr;
    by_slot_[request.id.slot] = free_.back();
    free_.pop_back();
    return by_slot_[request.id.slot];
  }

  // For every request, once `bytes` of it have been transferred.
  void finish(const IoRequest& request, std::uint64_t bytes) {
    std::byte* buffer = std::exchange(by_slot_[request.id.slot], nullptr);
    if (buffer == nullptr) return;
    std::copy_n(buffer, bytes, &memory_[request.segments[0].offset]);
    free_.push_back(buffer);
  }

 private:
  static constexpr std::size_t min_bytes = std::size_t{1} << 10;
  static constexpr std::size_t max_bytes = std::size_t{16} << 10;

  const std::span<std::byte> memory_;
  const os::ZeroedArray<std::byte> area_{std::size_t{4} << 20};
  std::size_t bytes_ = 0;
  std::vector<std::byte*> free_;  // The last to be used is the first to be used again.
  std::vector<std::byte*> by_slot_;
};

}  // namespace pageio::detail
