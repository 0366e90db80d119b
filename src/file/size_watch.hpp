// Notices that another program has changed the size of a file that is open for writing. The lock on
// the file binds only programs that ask for it.
//
// Unnoticed, an outside append would be cut off by our next resize. An outside truncation would be
// filled with zeros by our next growth or write, and pages of zeros pass their checksums.
#pragma once

#include <cstdint>
#include <optional>

#include "io/transfer.hpp"
#include "os/file.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

// `check_write` and `has_shrunk` are thread-safe. One thread at a time may call the others.
class SizeWatch {
 public:
  void start(int descriptor, std::uint64_t bytes) {
    descriptor_ = descriptor;
    note_size(bytes);
  }

  // Gives file_shrank or file_grew. A truncation is remembered, since the file may grow again.
  IoError check() {
    const std::optional<std::uint64_t> bytes = real_bytes();
    if (bytes && *bytes < expected_bytes_) shrank_ = true;
    if (shrank_) return Errc::file_shrank;
    return bytes && *bytes > expected_bytes_ ? Errc::file_grew : IoError();
  }

  // Space for a page is made before the page is written, so a write never lengthens an intact file.
  IoError check_write(std::uint64_t end_offset) {
    if (real_bytes().value_or(end_offset) < end_offset) shrank_ = true;
    return shrank_ ? Errc::file_shrank : IoError();
  }

  // A resize that failed may or may not have happened.
  void note_failed_resize() { expected_bytes_ = real_bytes().value_or(expected_bytes_); }

  void note_size(std::uint64_t bytes) { expected_bytes_ = bytes; }

  [[nodiscard]] bool has_shrunk() const { return shrank_; }

 private:
  [[nodiscard]] std::optional<std::uint64_t> real_bytes() const {
    const int descriptor = descriptor_;
    return descriptor < 0 ? std::nullopt : os::file_bytes(descriptor);
  }

  os::Atomic<int> descriptor_{-1};  // -1 for a file that is not watched.
  std::uint64_t expected_bytes_ = 0;
  os::Atomic<bool> shrank_{false};
};

}  // namespace pageio::detail
