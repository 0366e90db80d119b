// A file without a name, which vanishes with the process however that ends.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "aiobench/errors.hpp"

namespace aiobench {

// By which this process and its children can open the file again.
inline std::filesystem::path path_of_descriptor(int descriptor) {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor);
}

class ScratchFile {
 public:
  explicit ScratchFile(const std::filesystem::path& directory)
      : descriptor_(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) {
    if (descriptor_ < 0) fail_with_errno(directory, "make an unnamed scratch file");
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::filesystem::path path() const { return path_of_descriptor(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace aiobench
