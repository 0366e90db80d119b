#include "os/event.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "base/errors.hpp"
#include "os/memory.hpp"

namespace pageio::os {
namespace {

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// With room for its guard and its thread-local storage.
std::size_t thread_stack_bytes() {
  pthread_attr_t attributes;
  std::size_t bytes = 0;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_getstacksize(&attributes, &bytes);
  ::pthread_attr_destroy(&attributes);
  return bytes + (std::size_t{256} << 10);
}

}  // namespace

void wait_readable(std::span<pollfd> descriptors, Timeout timeout) noexcept {
  for (pollfd& entry : descriptors) entry = {.fd = entry.fd, .events = POLLIN, .revents = 0};
  const int limit = timeout ? static_cast<int>(timeout->count()) : -1;
  if (::poll(descriptors.data(), descriptors.size(), limit) >= 0 || errno == EINTR) return;
  // The kernel refuses a list that is longer than RLIMIT_NOFILE, which the host may have lowered.
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  for (pollfd& entry : descriptors) ::poll(&entry, 1, 0);
}

Result<EventFd> EventFd::create() {
  auto descriptor = Descriptor::adopt(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event");
  if (!descriptor) return descriptor.error();
  EventFd event;
  event.descriptor_ = *std::move(descriptor);
  return event;
}

void EventFd::notify() const noexcept { ::eventfd_write(descriptor(), 1); }

void EventFd::clear() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(descriptor(), &count);
}

Error start_error(int number, const char* operation, std::string path) {
  Error::Context context{.operation = operation, .path = std::move(path)};
  if (number == EAGAIN) {
    context.detail = detail::text("cannot ", operation,
                                  ": no more processes or threads are allowed (EAGAIN): raise "
                                  "ulimit -u (RLIMIT_NPROC), or the cgroup's pids.max");
  }
  return {detail::errno_code(number), std::move(context)};
}

Result<std::thread> start_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;  // The thread inherits the mask.
  try {
    return std::thread([name, run = std::move(body)] {
      ::pthread_setname_np(::pthread_self(), name);
      run();
    });
  } catch (const std::system_error& failure) {
    // glibc also says EAGAIN if it cannot map the thread's stack.
    if (const int error = try_mapping(thread_stack_bytes())) {
      return mapping_error(error, "start a thread");
    }
    return start_error(failure.code().value(), "start a thread");
  }
}

}  // namespace pageio::os
