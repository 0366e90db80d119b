// Other programs, started without a shell.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace aiobench {

using Command = std::vector<std::string>;

// A program whose standard input and output we hold. It shares our standard error.
class Child {
 public:
  explicit Child(Command command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // Interrupts it, and waits for its end.

  void write(const std::string& text);
  std::optional<std::string> read_line();

  // Ends its input and returns the rest of its output. Throws if it fails.
  std::string finish();

  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  using Pipe = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  int wait();

  std::string name_;
  pid_t id_ = 0;
  Pipe input_{nullptr, std::fclose};
  Pipe output_{nullptr, std::fclose};
};

}  // namespace aiobench
