#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "aiobench/base/errors.hpp"

namespace aiobench {

// A folder that only its owner can enter, removed with all that is in it.
class Workspace {
 public:
  explicit Workspace(const std::filesystem::path& parent) {
    std::string name = std::filesystem::absolute(parent) / "aiobench-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) fail_with_errno(parent, "make a folder");
    path = name;
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

}  // namespace aiobench
