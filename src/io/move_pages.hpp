// Reads or writes pages of one file, many requests at a time, and waits for that.
#pragma once

#include <array>
#include <cstdint>

#include "io/batch.hpp"

namespace pageio::detail {

struct PagePlace {
  std::uint64_t in_file;
  std::uint64_t in_memory;
};

// `place_of(n)` gives the PagePlace of the nth page. It does not allocate.
template <class PlaceOf>
IoError move_pages(Io& io, IoOperation operation, const IoTarget& target, std::size_t pages,
                   PlaceOf place_of, bool is_bulk_write = false) {
  IoError io_error;
  for (std::size_t page = 0; page < pages && !io_error;) {
    std::array<AwaitedRequest, Batch::capacity> outcomes;
    std::array<IoWaitRef, Batch::capacity> requests{};
    std::size_t count = 0;
    Batch batch(io);
    for (; page < pages && count < requests.size(); ++count) {
      const std::uint64_t start = place_of(page).in_file;
      std::size_t run = 1;
      while (page + run < pages && run < max_request_pages &&
             place_of(page + run).in_file == start + (run * target.page_bytes)) {
        ++run;
      }
      if (is_bulk_write) run = batch.make_way(target, run);
      if (!batch.begin(operation, target, start, outcomes[count])) {
        io_error = Errc::closed;
        break;
      }
      while (run-- > 0) batch.add_page(place_of(page++).in_memory);
      requests[count] = batch.wait_ref();
      is_bulk_write ? batch.commit_bulk_write() : batch.commit();
    }
    batch.submit(Batch::Then::wait);
    for (std::size_t i = 0; i < count; ++i) {
      io.wait(requests[i]);
      if (!io_error) io_error = outcomes[i].io_error;
    }
  }
  return io_error;
}

}  // namespace pageio::detail
