#include "aiobench/os/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/interrupt.hpp"

namespace aiobench {

Child::Child(Command command) : name_(fmt::format("{}", fmt::join(command, " "))) {
  std::array<int, 2> down{};
  std::array<int, 2> up{};
  if (::pipe2(down.data(), O_CLOEXEC) != 0 || ::pipe2(up.data(), O_CLOEXEC) != 0) {
    fail_with_errno(command[0], "make a pipe");
  }
  input_.reset(::fdopen(down[1], "w"));
  output_.reset(::fdopen(up[0], "r"));

  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, down[0], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, up[1], STDOUT_FILENO);
  const int error =
      ::posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(down[0]);
  ::close(up[1]);
  errno = error;
  if (error != 0) fail_with_errno(command[0], "start");
}

Child::~Child() {
  if (id_ == 0) return;
  ::kill(id_, SIGINT);
  input_.reset();
  output_.reset();
  wait();
}

void Child::write(const std::string& text) {
  if (std::fputs(text.c_str(), input_.get()) < 0 || std::fflush(input_.get()) != 0) {
    fail("{}: it has ended", name_);
  }
}

std::optional<std::string> Child::read_line() {
  std::string line;
  for (int c = std::fgetc(output_.get()); c != '\n'; c = std::fgetc(output_.get())) {
    if (c == EOF) return line.empty() ? std::nullopt : std::optional(line);
    line += static_cast<char>(c);
  }
  return line;
}

std::string Child::finish() {
  input_.reset();
  std::string text;
  while (const auto line = read_line()) text += *line + '\n';
  if (wait() == 0) return text;
  check_interrupted();
  fail("{}: it failed", name_);
}

bool Child::has_ended() const {
  siginfo_t report{};
  ::waitid(P_PID, static_cast<id_t>(id_), &report, WEXITED | WNOHANG | WNOWAIT);
  return report.si_pid != 0;
}

int Child::wait() {
  int status = -1;
  ::waitpid(std::exchange(id_, 0), &status, 0);
  return status;
}

}  // namespace aiobench
