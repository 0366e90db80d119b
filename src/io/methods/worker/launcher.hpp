// Starts workers, as processes or as threads.
#pragma once

#include <pageio/io_method.hpp>

#include <cstdint>
#include <memory>
#include <string_view>

#include "os/event.hpp"
#include "os/memory.hpp"
#include "os/primitives.hpp"
#include "os/process.hpp"

namespace pageio::detail {

// A process and the channel to it, or a thread. Destruction waits for its end, and a thread must
// have been told to quit.
struct Worker {
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (thread.joinable()) thread.join();
  }

  // Becomes readable when the worker can no longer touch the pool.
  [[nodiscard]] int exit_descriptor() const {
    return process ? process->exit_descriptor() : thread_ended.descriptor();
  }

  os::Descriptor channel;
  std::unique_ptr<os::Process> process;
  os::EventFd thread_ended;
  os::Thread thread;
};

class Launcher {
 public:
  // Finds and opens the executable, unless workers are threads.
  static Result<Launcher> create(const IoOptions& options, const MethodContext& context,
                                 const os::SharedMemory& queue);

  [[nodiscard]] bool starts_processes() const { return static_cast<bool>(executable_.descriptor); }

  // A thread is ready at once. A process says hello first.
  [[nodiscard]] Result<std::unique_ptr<Worker>> start(std::uint32_t index) const;

  // Answers a process's hello.
  Result<void> welcome(const Worker& worker, std::uint32_t index, std::uint64_t version,
                       const os::Rights& rights) const;

  // An error about the executable. It does not throw.
  [[nodiscard]] Error failure(std::string_view what) const;

 private:
  MethodContext context_;
  std::span<std::byte> queue_memory_;
  int queue_descriptor_ = -1;
  os::Executable executable_;  // Not open for threads.
};

}  // namespace pageio::detail
