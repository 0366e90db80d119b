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

// `result` is a count of bytes, or minus an errno.
inline IoCompletion make_completion(RequestId id, std::int64_t result) {
  if (result < 0) return {.id = id, .error = static_cast<int>(-result)};
  return {.id = id, .bytes = static_cast<std::uint64_t>(result)};
}

// Calls `before_blocking(missed)` first, unless the page cache can serve the whole request.
// `missed` says that it is a read which the page cache is known to lack. Some file systems cannot
// tell.
template <class Notify>
IoCompletion execute(const IoRequest& request, std::span<std::byte> memory,
                     Notify before_blocking) {
  const int descriptor = request.file.descriptor;
  std::array<iovec, max_request_pages> vectors;
  const auto after = [&](std::uint64_t bytes) {
    return to_iovecs(request.segments, memory, vectors, bytes);
  };

  std::uint64_t cached = 0;
  bool missed = false;
  if (is_buffered_read(request)) {
    const IoCompletion attempt =
        make_completion(request.id, os::read_cached_at(descriptor, after(0), request.offset));
    if (attempt.bytes == request.bytes) return attempt;
    cached = attempt.bytes;
    missed = attempt.error != EOPNOTSUPP;
  }

  if (request.operation == IoOperation::write)
    stamp_pages(request.checks, request.segments, memory);

  before_blocking(missed);
  std::int64_t result = 0;
  switch (request.operation) {
    case IoOperation::read:
      result = os::read_at(descriptor, after(cached), request.offset + cached);
      if (result >= 0) result += static_cast<std::int64_t>(cached);
      break;
    case IoOperation::write: result = os::write_at(descriptor, after(0), request.offset); break;
    case IoOperation::sync: result = os::sync_file(descriptor); break;
    case IoOperation::resize:
      result = os::resize_file(descriptor, request.offset, request.file.reserve_space);
      break;
  }
  return make_completion(request.id, result);
}

}  // namespace pageio::detail
