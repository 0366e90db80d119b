// Standard error: notes, warnings, and a line of progress where it is a terminal.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <set>
#include <string>

namespace aiobench {

class Logger {
 public:
  Logger() = default;
  Logger(const Logger&) = delete;
  Logger& operator=(const Logger&) = delete;
  ~Logger() { progress({}); }

  // Replaces the line of progress.
  void progress(const std::string& line) const {
    if (terminal_) (void)std::fprintf(stderr, "\r\x1b[K%s", line.c_str());
  }

  // For a long job whose messages go to a file.
  void log_progress(const std::string& line) {
    if (!terminal_) say(line);
  }

  void tell(const std::string& line) const {
    progress({});
    fmt::print(stderr, "aiobench: {}\n", line);
  }

  // Each text is said once, however many runs give rise to it.
  void say(const std::string& line) {
    if (said_.insert(line).second) tell(line);
  }

  void warn(const std::string& line) { say("warning: " + line); }

 private:
  bool terminal_ = ::isatty(STDERR_FILENO) == 1;
  std::set<std::string> said_;
};

}  // namespace aiobench
