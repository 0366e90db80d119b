// Reads the bytes of an optimistic read in the way that the manual advises.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);  // NOLINT
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);    // NOLINT
#endif

namespace pageio::test {

inline void copy_unvalidated(std::span<const std::byte> from, std::span<std::byte> to) {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
#endif
  std::ranges::copy(from, to.begin());
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#endif
}

}  // namespace pageio::test
