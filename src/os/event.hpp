// Waiting for descriptors, and threads that signals leave alone.
#pragma once

#include <poll.h>

#include <pageio/result.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <thread>

#include "os/descriptor.hpp"

namespace pageio::os {

using Timeout = std::optional<std::chrono::milliseconds>;  // Unset: for ever.

// Waits until something is readable or closed, which `revents` then shows. It may return early.
void wait_readable(std::span<pollfd> descriptors, Timeout timeout) noexcept;

// A descriptor that is readable from `notify` until `clear`. Thread-safe.
class EventFd {
 public:
  static Result<EventFd> create();

  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }
  void notify() const noexcept;
  void clear() const noexcept;

 private:
  Descriptor descriptor_;
};

// For a thread or a process that could not start. It names the limit that is the likely cause.
Error start_error(int number, const char* operation, std::string path = {});

// A thread with all signals blocked, so that the host's handlers never run on it.
Result<std::thread> start_thread(const char* name, std::function<void()> body);

}  // namespace pageio::os
