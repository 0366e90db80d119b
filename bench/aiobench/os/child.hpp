// Other programs, started without a shell.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

namespace aiobench {

using Command = std::vector<std::string>;

// A program whose standard output we hold. It has no input, and shares our standard error.
class Child {
 public:
  explicit Child(const Command& command);
  ~Child();  // Interrupts it, and waits for its end.

  // Returns its output. Throws if it fails.
  std::string finish();

  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] pid_t id() const;

 private:
  struct Process;  // Boost.Process takes seconds to compile, so only one file includes it.

  std::string name_;
  std::unique_ptr<Process> process_;
};

}  // namespace aiobench
