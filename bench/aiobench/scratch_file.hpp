// A file without a name, which vanishes with the process however that ends.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "aiobench/errors.hpp"

namespace aiobench {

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

  // By which this process and its children can open it again.
  [[nodiscard]] std::filesystem::path path() const {
    return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor_);
  }

 private:
  int descriptor_;
};

}  // namespace aiobench
