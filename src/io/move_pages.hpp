// Reads or writes consecutive pages of a file, and waits for that.
#pragma once

#include <algorithm>
#include <cstdint>

#include "io/batch.hpp"

namespace pageio::detail {

// `memory_offset_of(n)` gives the place of the nth page in the shared memory.
template <class MemoryOffsetOf>
IoError move_pages(Io& io, IoOperation operation, const IoTarget& target, std::uint64_t offset,
                   std::size_t pages, MemoryOffsetOf memory_offset_of) {
  AwaitedRequest outcome;
  for (std::size_t page = 0; page < pages && !outcome.io_error;) {
    Batch batch(io);
    if (!batch.begin(operation, target, offset + (page * target.page_bytes), outcome))
      return Errc::closed;
    const std::size_t end = std::min<std::size_t>(pages, page + max_request_pages);
    for (; page < end; ++page) batch.add_page(memory_offset_of(page));
    batch.commit_and_wait();
  }
  return outcome.io_error;
}

}  // namespace pageio::detail
