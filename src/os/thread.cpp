#include "os/thread.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <utility>

#include "os/limits.hpp"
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

Result<Thread> start_thread(const char* name, std::function<void()> body) {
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

std::uint32_t usable_cpus() {
  cpu_set_t set;
  // The call fails if the machine has more CPUs than the set can hold.
  const bool known = ::sched_getaffinity(0, sizeof set, &set) == 0;
  const auto allowed = static_cast<std::uint64_t>(known ? CPU_COUNT(&set) : CPU_SETSIZE);
  return static_cast<std::uint32_t>(std::min(allowed, cgroup_cpu_limit().value_or(allowed)));
}

}  // namespace pageio::os
