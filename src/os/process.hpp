// Child processes, watched and signalled through pidfds, so that a host may ignore SIGCHLD or reap
// every child itself.
#pragma once

#include <pageio/result.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "os/descriptor.hpp"

namespace pageio::os {

// A program that is kept open, so that replacing its file does not change what is started.
struct Executable {
  static Result<Executable> open(const std::filesystem::path& path);

  // Root, this process's user, or the owner of the running program.
  [[nodiscard]] bool has_trusted_owner() const;

  std::filesystem::path path;
  Descriptor descriptor;
};

// Empty if it is unknown.
std::string program_path();

// Of the shared library that has this code, with a final slash. Empty if that is the program
// itself.
std::string shared_library_folder();

// What a process that the calling thread starts now would be allowed, and who may debug this one.
struct Rights {
  static Rights of_this_thread() noexcept;
  friend bool operator==(const Rights&, const Rights&) = default;

  std::array<std::uint32_t, 3> users{};  // Real, effective and saved.
  std::array<std::uint32_t, 3> groups{};
  int other_group_count = 0;
  std::array<std::uint32_t, 256> other_groups{};  // Zeros if there are more.
  std::array<std::uint32_t, 6> capabilities{};
  int no_new_privileges = 0;
  int seccomp_mode = 0;
  int dumpable = 0;
};

class Process {
 public:
  static constexpr int channel_descriptor = 3;

  // Starts `program` in a new session with all signals blocked. Of the caller's descriptors it gets
  // `channel`, as channel_descriptor, and standard error.
  static Result<std::unique_ptr<Process>> spawn(const Executable& program, int channel);

  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();  // Kills the process, and waits until it is dead.

  [[nodiscard]] int id() const noexcept { return id_; }

  // Becomes readable when the process is dead.
  [[nodiscard]] int exit_descriptor() const noexcept { return handle_.get(); }

  void kill() const noexcept;

  // By a signal or a debugger.
  [[nodiscard]] bool is_stopped() const noexcept;

  // 0 once it has been reaped.
  [[nodiscard]] std::chrono::nanoseconds cpu_time() const noexcept;

 private:
  int id_ = 0;
  Descriptor handle_;
};

}  // namespace pageio::os
