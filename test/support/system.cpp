#include "support/system.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "support/files.hpp"

namespace pageio::test {

void wait_until(const std::function<bool()>& condition, std::source_location place) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(45);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      ADD_FAILURE_AT(place.file_name(), static_cast<int>(place.line())) << "this never came true";
      (void)std::fflush(nullptr);
      std::_Exit(EXIT_FAILURE);  // Unwinding would wait for threads that may be stuck.
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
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

Holdings holdings() {
  Holdings held{.descriptors = open_descriptors(::getpid()).size()};
  std::istringstream maps(read_text("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:pageio") != std::string::npos || line.ends_with("[io_uring]")) {
      ++held.shared_mappings;
    }
  }
  siginfo_t ignored{};
  held.has_children = ::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
  return held;
}

std::ostream& operator<<(std::ostream& out, const Holdings& held) {
  return out << held.descriptors << " descriptors, " << held.shared_mappings << " shared mappings, "
             << (held.has_children ? "some" : "no") << " children";
}

void become_unprivileged() {
  if (::geteuid() != 0) return;
  // A user of its own, because some limits count all of a user's processes.
  if (::setuid(50'000 + (static_cast<uid_t>(::getpid()) % 10'000)) != 0) {
    throw std::runtime_error("cannot give up root");
  }
}

SoftLimit::SoftLimit(int resource, std::uint64_t value) : resource_(resource) {
  ::getrlimit(resource_, &before_);
  const rlimit lowered{.rlim_cur = std::min(value, before_.rlim_max), .rlim_max = before_.rlim_max};
  ::setrlimit(resource_, &lowered);
}

SoftLimit::~SoftLimit() { ::setrlimit(resource_, &before_); }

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

void with_private_mounts(const std::function<void()>& body) {
  const TempDir notes;
  const auto unshare_mounts = [] {
    const std::string user = std::to_string(::geteuid());
    const std::string group = std::to_string(::getegid());
    if (::unshare(CLONE_NEWNS) != 0) {
      if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
      std::ofstream("/proc/self/setgroups") << "deny";
      std::ofstream("/proc/self/uid_map") << "0 " + user + " 1";
      std::ofstream("/proc/self/gid_map") << "0 " + group + " 1";
    }
    return ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
  };
  in_own_process([&] { unshare_mounts() ? body() : write_text(notes / "refused", ""); });
  if (exists(notes / "refused")) GTEST_SKIP() << "this user may not mount a file system";
}

void mount_tmpfs(const std::filesystem::path& folder, const char* options) {
  if (::mount("test", folder.c_str(), "tmpfs", 0, options) == 0) return;
  throw std::system_error(errno, std::generic_category(), "cannot mount " + folder.string());
}

std::uint64_t memory_status_bytes(const std::string& name) {
  const std::string status = read_text("/proc/self/status");
  return 1024 * std::stoull(status.substr(status.find(name + ':') + name.size() + 1));
}

}  // namespace pageio::test
