// How pageio reports a failure. It never prints, exits or throws for one, with two exceptions. An
// allocation that fails throws std::bad_alloc, unless the call gives out_of_memory; either way
// the pool stays usable. And if pageio finds one of its own invariants broken, it says so and
// aborts.
#pragma once

#include <pageio/detail/export.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

namespace pageio {

// The position of a page in its file, counted from 0.
using BlockNumber = std::uint64_t;

// A position in the engine's write-ahead log. Later records have greater ones. They may start again
// once the log has been emptied: give the new start to BufferPool::note_log_durable.
using Lsn = std::uint64_t;

// pageio's own codes, of which later releases may have more. A failed system call keeps its errno,
// which compares with std::errc. These never equal one of those, even under the same name.
enum class Errc {
  invalid_argument = 1,   // An option or an argument is outside its documented range.
  out_of_range,           // The block lies past the end of the file.
  corrupt_page,           // The page failed its checksum.
  file_shrank,            // Something else truncated the file after it was opened.
  partial_page,           // The file ends in the middle of a page.
  pool_exhausted,         // Callers have pinned every frame, or one page too many times.
  closed,                 // The pool or the file was closed or destroyed.
  busy,                   // A page to be dropped is pinned, or other threads are using the file.
  page_held,              // The calling thread has latched a page that the call must write.
  already_open,           // The file is open in this pool.
  locked,                 // Another pool has the file open, and one of the two is a writer.
  read_only,              // The file was opened for reading.
  wrong_process,          // The pool belongs to the parent of this forked process.
  not_a_file,             // The path names a directory, a device or a pipe.
  direct_io_unsupported,  // The file system refuses direct I/O, or pages of this size.
  method_unavailable,     // The I/O method cannot start here.
  worker_failed,          // No worker could be kept running.
  out_of_memory,          // An allocation failed, or a pool would exceed the machine or cgroup.
  sync_failed,            // An earlier sync failed, so the file's contents are unknown.
  latched,                // Somebody has the latch, and the call was not to wait.
  log_failed,             // The log could not be made durable as far as a page needs.
  size_cap_reached,       // The tapes need more than TapeSetOptions::max_file_bytes.
  budget_too_small,       // More tapes are in use than TapeSetOptions::memory_bytes has blocks.
  callback_failed,        // A callback threw on a thread of the library's, or exited it.
  file_grew,              // Something else lengthened the file after it was opened.
  page_changed,           // The page is no longer as an OptimisticRead saw it.
  file_deleted,           // The file was deleted or replaced while it had changes to make durable.
  changes_lost,           // The destructor of a File could not store all of its changes.
};

PAGEIO_API std::error_code make_error_code(Errc code) noexcept;

// A failure and its circumstances. Immutable, cheap to copy, and thread-safe.
class PAGEIO_API Error {
 public:
  struct Context {
    std::string operation{};  // A verb, such as "read".
    std::string path{};
    std::optional<BlockNumber> block{};
    std::string detail{};  // The cause and the remedy, where the code does not say enough.
  };

  explicit Error(std::error_code code);
  Error(std::error_code code, Context context);

  [[nodiscard]] std::error_code code() const noexcept { return code_; }
  [[nodiscard]] const std::string& operation() const noexcept;
  [[nodiscard]] const std::string& path() const noexcept;
  [[nodiscard]] std::optional<BlockNumber> block() const noexcept;

  // One line for people: where, what, and what to do. Its wording may change.
  [[nodiscard]] std::string message() const;

 private:
  [[nodiscard]] const Context& context() const noexcept;

  std::error_code code_;
  std::shared_ptr<const Context> context_;
};

}  // namespace pageio

template <>
struct std::is_error_code_enum<pageio::Errc> : std::true_type {};
