// The fixture of the tests that write: a new file of 40 pages in a pool of 16, under a tap.
#pragma once

#include <cstring>

#include "support/rig.hpp"

namespace pageio::test {

inline constexpr std::size_t counter_offset = 100;

inline std::uint64_t counter_in(std::span<const std::byte> page) {
  std::uint64_t counter = 0;
  std::memcpy(&counter, &page[counter_offset], sizeof counter);
  return counter;
}

inline std::uint64_t counter_in(const ReadGuard& page) { return counter_in(page.bytes()); }

inline void add_to_counter(WriteGuard page, std::uint64_t amount = 1) {
  const std::uint64_t counter = counter_in(page.bytes()) + amount;
  std::memcpy(&page.bytes()[counter_offset], &counter, sizeof counter);
  page.mark_dirty();
}

inline std::uint64_t stored_counter(const std::filesystem::path& path, BlockNumber block) {
  const Bytes page = pread_bytes(path, block * page_size, page_size);
  EXPECT_TRUE(usual_checksum.verify(page, block)) << "block " << block;
  return counter_in(page);
}

class Writing : public Rig {
 protected:
  Writing() {
    io = tap.on(io);
    file_options.mode = OpenMode::create;
    start(16, 40);
  }

  // Its record goes from the end of the last one to `end`.
  void log_change(BlockNumber block, Lsn end) const {
    WriteGuard page = file.write(block).value();
    page.mark_dirty(end);
    add_to_counter(std::move(page));
  }

  // Begins again, with the present options.
  void start(std::size_t frames, std::uint64_t pages) {
    crash();
    std::filesystem::remove(path);
    open(frames, 0);
    file.extend(pages).value();
  }

  // An `error` of 0 ends it.
  void fail(IoOperation operation, int error) {
    tap.on_completion = [=](const IoRequest& request, IoCompletion& completion) {
      if (request.operation == operation && error != 0) {
        completion = {.id = request.id, .error = error};
      }
    };
  }
};

}  // namespace pageio::test
