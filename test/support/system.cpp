#include "support/system.hpp"

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "support/files.hpp"

namespace pageio::test {

void wait_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

char process_state(int id) {
  const std::string line = read_text("/proc/" + std::to_string(id) + "/stat");
  const std::size_t name_end = line.rfind(") ");
  return name_end == std::string::npos ? '\0' : line[name_end + 2];
}

void wait_until_others_sleep() {
  const auto is_quiet = [](const std::filesystem::directory_entry& task) {
    const int id = std::stoi(task.path().filename());
    return id == ::gettid() || process_state(id) == 'S' || !is_alive(id);
  };
  wait_until([&] {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::all_of(begin(tasks), end(tasks), is_quiet);
  });
}

bool is_alive(int id) {
  const char state = process_state(id);
  return state != '\0' && state != 'Z' && state != 'X';
}

void stop_process(int id) {
  ::kill(id, SIGSTOP);
  siginfo_t report{};
  ::waitid(P_PID, static_cast<id_t>(id), &report, WSTOPPED);
}

std::vector<std::string> open_descriptors(int process) {
  std::vector<std::string> targets;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/fd")) {
    std::error_code closed_since;
    targets.push_back(std::filesystem::read_symlink(entry, closed_since));
  }
  return targets;
}

void forbid_system_call(int number, int error) {
  std::array<sock_filter, 4> program{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, static_cast<std::uint32_t>(number)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{program.size(), program.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    std::perror("seccomp");
    std::_Exit(EXIT_FAILURE);
  }
}

void in_own_process(const std::function<void()>& body) {
  (void)std::fflush(nullptr);
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    try {
      body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    (void)std::fflush(nullptr);
    std::_Exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "the child process failed";
}

}  // namespace pageio::test
