// Assertions that stay on in release builds. A broken invariant in a storage layer must stop the
// process before it reaches the disk.
#pragma once

namespace pageio::detail {

[[noreturn]] void check_failed(const char* condition, const char* file, int line) noexcept;

}  // namespace pageio::detail

#define PAGEIO_CHECK(condition) \
  ((condition) ? void() : ::pageio::detail::check_failed(#condition, __FILE__, __LINE__))
