#include "os/event.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <utility>

#include "os/cancellation.hpp"
#include "os/primitives.hpp"

namespace pageio::os {

void wait_readable(std::span<pollfd> descriptors, Timeout timeout) noexcept {
  for (pollfd& entry : descriptors) entry = {.fd = entry.fd, .events = POLLIN, .revents = 0};
  const int limit = timeout ? static_cast<int>(timeout->count()) : -1;
  if (::poll(descriptors.data(), descriptors.size(), limit) >= 0 || errno == EINTR) return;
  // The kernel refuses a list that is longer than RLIMIT_NOFILE, which the host may have lowered.
  sleep_for(std::chrono::milliseconds(2));
  for (pollfd& entry : descriptors) ::poll(&entry, 1, 0);
}

Result<EventFd> EventFd::create() {
  auto descriptor = Descriptor::adopt(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event");
  if (!descriptor) return descriptor.error();
  EventFd event;
  event.descriptor_ = *std::move(descriptor);
  return event;
}

void EventFd::notify() const noexcept {
  const NoCancellation no_cancellation;  // The release of a latch can come here.
  ::eventfd_write(descriptor(), 1);
}

void EventFd::clear() const noexcept {
  const NoCancellation no_cancellation;
  eventfd_t count = 0;
  ::eventfd_read(descriptor(), &count);
}

}  // namespace pageio::os
