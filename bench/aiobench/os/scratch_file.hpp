// A file whose name is removed as soon as it is made, so that it vanishes with the process.
// O_TMPFILE does not serve, because most containers and FUSE file systems lack it.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "aiobench/base/errors.hpp"

namespace aiobench {

// By which this process and its children can open the file again.
inline std::filesystem::path path_of_descriptor(int descriptor) {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor);
}

class ScratchFile {
 public:
  explicit ScratchFile(const std::filesystem::path& directory) {
    std::string name = directory / ".aiobench-XXXXXX";
    descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail_with_errno(directory, "make an unnamed scratch file");
    std::filesystem::remove(name);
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
