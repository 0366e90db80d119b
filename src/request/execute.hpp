// Carries out a request with blocking system calls, in the host or in a worker.
#pragma once

#include <pageio/io_method.hpp>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>

#include "os/file_io.hpp"
#include "os/page_cache.hpp"
#include "request/segments.hpp"

namespace pageio::detail {

inline bool is_buffered_read(const IoRequest& request) {
  return request.operation == IoOperation::read && !request.file.direct;
}

inline int write_flags(const IoRequest& write) {
  return write.file.writes_atomically ? os::atomic_write_flag : 0;
}

// `result` is a count of bytes, or minus an errno.
inline IoCompletion make_completion(RequestId id, std::int64_t result) {
  if (result < 0) return {.id = id, .error = static_cast<int>(-result)};
  return {.id = id, .bytes = static_cast<std::uint64_t>(result)};
}

// If a direct write meets a page fault in its source, btrfs from Linux 5.16 to 6.3 reports success
// and stores zeros. A worker has yet to map whatever memory it has not used before.
inline void fault_in(std::span<const iovec> source) {
  constexpr std::size_t least_system_page_bytes = 4096;
  for (const iovec& part : source) {
    const volatile char* bytes = static_cast<const char*>(part.iov_base);
    for (std::size_t at = 0; at < part.iov_len; at += least_system_page_bytes) (void)+bytes[at];
    (void)+bytes[part.iov_len - 1];
  }
}

// Carries out all of the request but its first `done_bytes`.
[[gnu::always_inline]] inline IoCompletion execute(const IoRequest& request,
                                                   std::span<std::byte> memory,
                                                   std::uint64_t done_bytes = 0) {
  const int descriptor = request.file.descriptor;
  std::array<iovec, max_request_pages> room;
  const std::span<iovec> vectors = to_iovecs(request.segments, memory, room, done_bytes);
  std::int64_t result = 0;
  switch (request.operation) {
    case IoOperation::read:
      result = os::read_at(descriptor, vectors, request.offset + done_bytes);
      if (result >= 0) result += static_cast<std::int64_t>(done_bytes);
      break;
    case IoOperation::write:
      stamp_pages(request.checks, request.segments, memory);
      if (request.file.direct) fault_in(vectors);
      result = os::write_with(write_flags(request), descriptor, vectors, request.offset);
      break;
    case IoOperation::sync: result = os::sync_file(descriptor, request.data_only); break;
    case IoOperation::resize:
      result = os::resize_file(descriptor, request.offset, request.file.reserve_space);
      break;
  }
  return make_completion(request.id, result);
}

// As much of a buffered read as the page cache can serve at once. Some file systems cannot tell,
// and give EOPNOTSUPP.
inline IoCompletion read_cached(const IoRequest& read, std::span<std::byte> memory) {
  std::array<iovec, max_request_pages> room;
  return make_completion(
      read.id, os::read_cached_at(read.file.descriptor, to_iovecs(read.segments, memory, room),
                                  read.offset));
}

// As `execute`, but it calls `before_blocking(missed)` first, unless the page cache can serve the
// whole request. `missed` says that it is a read which the page cache is known to lack.
template <class Notify>
IoCompletion execute_and_notify(const IoRequest& request, std::span<std::byte> memory,
                                Notify before_blocking) {
  IoCompletion cached{.error = EOPNOTSUPP};
  if (is_buffered_read(request)) {
    cached = read_cached(request, memory);
    if (cached.bytes == request.bytes) return cached;
  }
  before_blocking(cached.error != EOPNOTSUPP);
  return execute(request, memory, cached.bytes);
}

// Adds the verdicts on the pages of a read that has arrived whole.
inline IoCompletion verified(const IoRequest& request, IoCompletion result,
                             std::span<const std::byte> memory) {
  if (request.operation == IoOperation::read && result.bytes == request.bytes) {
    result.checked = request.checks.pages;
    result.damaged = find_damaged(request.checks, request.segments, memory);
  }
  return result;
}

}  // namespace pageio::detail
