// Notices that another program has resized or deleted a file that is open for writing. The lock on
// the file binds only programs that ask for it.
//
// Unnoticed, an outside append would be cut off by our next resize. An outside truncation would be
// filled with zeros by our next growth or write, and pages of zeros pass their checksums. Changes
// to a deleted file would be called durable. And if the host closed a descriptor that it had lent,
// our writes would go to whichever file got that number next.
#pragma once

#include <cerrno>
#include <cstdint>

#include "io/transfer.hpp"
#include "os/file.hpp"
#include "os/primitives.hpp"

namespace pageio::detail {

// `check_write`, `check_name` and `has_shrunk` are thread-safe. One thread at a time may call the
// others. Each check can also give the errno with which the file could not be looked at.
class SizeWatch {
 public:
  // Until this, nothing is checked.
  void start(int descriptor, const os::FileStatus& status) {
    descriptor_ = descriptor;
    expected_ = status;
  }

  // Gives file_shrank or file_grew. A truncation is remembered, since the file may grow again.
  IoError check() {
    os::FileStatus now = expected_;
    if (const IoError io_error = look(now)) return io_error;
    if (now.bytes < expected_.bytes) shrank_ = true;
    if (shrank_) return Errc::file_shrank;
    return now.bytes > expected_.bytes ? Errc::file_grew : IoError();
  }

  // Space for a page is made before the page is written, so a write never lengthens an intact file.
  IoError check_write(std::uint64_t end_offset) {
    os::FileStatus now{.identity = {}, .bytes = end_offset};
    if (const IoError io_error = look(now)) return io_error;
    if (now.bytes < end_offset) shrank_ = true;
    return shrank_ ? Errc::file_shrank : IoError();
  }

  // Gives file_deleted.
  [[nodiscard]] IoError check_name() const {
    os::FileStatus now;
    if (const IoError io_error = look(now)) return io_error;
    return expected_.has_name && !now.has_name ? Errc::file_deleted : IoError();
  }

  // A resize that failed may or may not have happened.
  void note_failed_resize() {
    if (os::FileStatus now = expected_; !look(now)) expected_.bytes = now.bytes;
  }

  void note_size(std::uint64_t bytes) { expected_.bytes = bytes; }

  [[nodiscard]] std::uint64_t size() const { return expected_.bytes; }
  [[nodiscard]] bool has_shrunk() const { return shrank_; }

 private:
  // For a file that is not watched, it leaves `status` as it is.
  IoError look(os::FileStatus& status) const {
    if (descriptor_ < 0) return {};
    if (const int number = os::read_status(descriptor_, status)) return IoError(number);
    return IoError(status.identity == expected_.identity ? 0 : EBADF);
  }

  int descriptor_ = -1;
  os::FileStatus expected_;
  os::Atomic<bool> shrank_{false};
};

}  // namespace pageio::detail
