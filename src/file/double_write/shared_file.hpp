// A double-write file as all processes see it: where it lies, and what its locks mean.
//
// The first lies at a fixed path, and any others in a folder beside that. So finding them all never
// takes a search through the data files.
//
// Its writer locks byte 0, so whoever can share that lock has found the file of a crash. But a dead
// process's workers and rings can keep that lock a little longer than the one on a data file. So
// the writer also locks a byte for each file that has entries, and an opener waits for its own.
#pragma once

#include <filesystem>
#include <vector>

#include "file/double_write/context.hpp"
#include "file/double_write/format.hpp"
#include "os/file.hpp"
#include "os/file_lock.hpp"

namespace pageio::detail::double_write {

inline constexpr const char* usual_name = "pageio.copies";

inline std::filesystem::path folder_for_more(const std::filesystem::path& first) {
  return first.native() + ".d";
}

// Not thread-safe.
class SharedFile {
 public:
  static constexpr std::int64_t alive_byte = 0;
  static std::int64_t byte_of(const os::FileIdentity& file) {
    return 1 + static_cast<std::int64_t>(((file.first << 40) + file.second) & (~0ULL >> 2));
  }

  SharedFile(Io& its_io, std::filesystem::path its_path, os::Descriptor descriptor, bool is_first)
      : io(its_io),
        path(std::move(its_path)),
        descriptor_(std::move(descriptor)),
        is_first_(is_first) {}
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  // For requests. It uses direct I/O if it is asked to and can.
  Result<void> attach(std::uint32_t page_bytes, bool direct);
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  Result<os::FileLock> share_flock() { return os::lock_file(descriptor_, path, false); }
  IoError sync(bool data_only) { return io.run(IoOperation::sync, target, 0, data_only); }
  IoError resize(std::uint64_t bytes) { return io.run(IoOperation::resize, target, bytes); }
  [[nodiscard]] Error error(IoError io_error, const char* operation) const {
    return io.explain(io_error.code(), {.operation = operation, .path = path});
  }

  // The caller has locked `alive_byte` exclusively. It does not allocate.
  void remove() noexcept;

  Io& io;
  const std::filesystem::path path;
  IoTarget target;

 private:
  os::Descriptor descriptor_;
  const bool is_first_;
  bool is_attached_ = false;
};

}  // namespace pageio::detail::double_write
