// Runs programs as a user would.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <string>

#include "support/rig.hpp"

namespace pageio::test {

struct Exit {
  int status;
  std::string out;
  std::string err;
};

class Shell : public testing::Test {
 protected:
  // In `dir`.
  [[nodiscard]] Exit shell(const std::string& command) const {
    const std::string line = "cd '" + dir.path().string() + "' && (" + command + ") >'" +
                             (logs / "out").string() + "' 2>'" + (logs / "err").string() + "'";
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): a shell is the point.
    const int status = std::system(line.c_str());
    return {WEXITSTATUS(status), read_text(logs / "out"), read_text(logs / "err")};
  }

  TempDir dir;
  TempDir logs;
};

}  // namespace pageio::test
