// Waiting for descriptors.
#pragma once

#include <poll.h>

#include <pageio/result.hpp>

#include <chrono>
#include <optional>
#include <span>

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

}  // namespace pageio::os
