#pragma once

#include <cstdint>
#include <utility>

namespace pageio::detail {

// Follows the reads of one stream or tape, and tells when they have become sequential.
//
// The kernel's own read-ahead then serves a buffered file far better than advice: it fills the page
// cache in large folios, where POSIX_FADV_WILLNEED takes a page at a time. But it overshoots the
// end of a run by up to twice its window, which can be many megabytes. So only a long run is left
// to it.
class SequentialRun {
 public:
  static constexpr std::uint64_t long_run_bytes = std::uint64_t{32} << 20;

  // `reads_on` says that the reader is known to want what follows its runs, for at least that long.
  // It then has only to show that its reads leave no holes.
  explicit SequentialRun(bool reads_on = false)
      : min_bytes_(reads_on ? std::uint64_t{1} << 20 : long_run_bytes) {}

  // Counts the next read, and gives its IoRequest::sequential.
  bool add(std::uint64_t file_id, std::uint64_t offset, std::uint64_t bytes) {
    if (std::exchange(file_id_, file_id) != file_id || offset != end_) start_ = offset;
    end_ = offset + bytes;
    return offset - start_ >= min_bytes_;
  }

 private:
  std::uint64_t min_bytes_;
  std::uint64_t file_id_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace pageio::detail
