// What the double-write files of one pool share.
#pragma once

#include <bit>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <span>

#include "checksum/page_version.hpp"
#include "file/directory.hpp"
#include "io/io.hpp"
#include "os/lock.hpp"

namespace pageio::detail::double_write {

struct FileCopies;

// A staged page on its way to its file. Its frame is `writing`, which guards all this.
struct PageWrite {
  FileCopies* file;
  BlockNumber block;
  std::uint32_t place;  // In the staging memory.
  std::uint64_t memory_offset;
  PageVersion stored;  // What the file holds.
  PageVersion staged;
  bool is_bulk;
};

struct Context {
  static constexpr std::size_t scratch_bytes = std::size_t{1} << 20;
  static constexpr std::uint32_t scratch_count = 4;
  enum class Pool : std::uint8_t { open, closing, crashing };

  Io& io;
  DirectoryTable& directories;
  const std::span<std::byte> memory;  // The pool's shared memory, all of it.
  const std::uint64_t scratch_offset;
  const std::uint32_t page_bytes;
  const std::uint64_t capacity_bytes;
  const std::uint32_t max_writes;  // That are staged at once.
  // Starts writes whose pages have been stamped, or with an error refuses them. It gives the
  // last request.
  const std::function<std::optional<IoWaitRef>(std::span<const PageWrite>, IoError)> start_writes;

  os::Atomic<Pool> pool{Pool::open};
  os::Atomic<bool> keeps_closed_files{false};   // A pipeline has failed to leave one to recovery.
  os::Atomic<std::uint32_t> scratch_in_use{0};  // A bit for each.
};

// A piece of the shared memory, for headers and for pages on their way between files. Making one
// waits until one is free, so no thread may have two.
class Scratch {
 public:
  explicit Scratch(Context& context) : context_(context) {
    for (std::uint32_t seen = 0;;) {
      index_ = static_cast<std::uint32_t>(std::countr_one(seen));
      if (index_ == Context::scratch_count) {
        context_.scratch_in_use.wait(seen);
        seen = context_.scratch_in_use;
      } else if (context_.scratch_in_use.compare_exchange_strong(seen, seen | (1U << index_))) {
        return;
      }
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    context_.scratch_in_use.fetch_and(~(1U << index_));
    context_.scratch_in_use.notify_all();
  }

  [[nodiscard]] std::uint64_t offset() const {
    return context_.scratch_offset + (index_ * Context::scratch_bytes);
  }
  [[nodiscard]] std::span<std::byte> bytes() const {
    return context_.memory.subspan(offset(), Context::scratch_bytes);
  }

 private:
  Context& context_;
  std::uint32_t index_ = 0;
};

inline bool lacks_space(std::error_code code) {
  return code == std::errc::no_space_on_device || code == std::errc::file_too_large ||
         code == std::error_code(EDQUOT, std::generic_category());
}

}  // namespace pageio::detail::double_write
