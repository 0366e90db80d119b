// Views of a request's segments.
#pragma once

#include <sys/uio.h>

#include <pageio/io_method.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace pageio::detail {

// Calls `visit(index, offset)` for each page of segments that hold whole pages.
template <class Visit>
void for_each_page(std::span<const IoSegment> segments, std::uint32_t page_bytes, Visit visit) {
  std::uint32_t index = 0;
  for (const IoSegment& segment : segments) {
    for (std::uint64_t at = 0; at < segment.bytes; at += page_bytes) {
      visit(index++, segment.offset + at);
    }
  }
}

// Describes the segments, less their first `skip_bytes`, in `out`, and returns the part used.
inline std::span<iovec> to_iovecs(std::span<const IoSegment> segments, std::span<std::byte> memory,
                                  std::span<iovec> out, std::uint64_t skip_bytes = 0) {
  std::size_t count = 0;
  for (const IoSegment& segment : segments) {
    if (skip_bytes >= segment.bytes) {
      skip_bytes -= segment.bytes;
      continue;
    }
    out[count++] = {&memory[segment.offset + skip_bytes], segment.bytes - skip_bytes};
    skip_bytes = 0;
  }
  return out.first(count);
}

inline void stamp_pages(const PageChecks& checks, std::span<const IoSegment> segments,
                        std::span<std::byte> memory) {
  if (checks.pages.none()) return;
  for_each_page(segments, checks.page_bytes, [&](std::uint32_t index, std::uint64_t offset) {
    checks.checksum.stamp(memory.subspan(offset, checks.page_bytes), checks.first_block + index);
  });
}

// Those of `checks.pages` that fail their checksum.
inline PageSet find_damaged(const PageChecks& checks, std::span<const IoSegment> segments,
                            std::span<const std::byte> memory) {
  PageSet damaged;
  if (checks.pages.none()) return damaged;
  for_each_page(segments, checks.page_bytes, [&](std::uint32_t index, std::uint64_t offset) {
    damaged[index] =
        checks.pages[index] && !checks.checksum.verify(memory.subspan(offset, checks.page_bytes),
                                                       checks.first_block + index);
  });
  return damaged;
}

}  // namespace pageio::detail
