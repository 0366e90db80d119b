#include "support/system_calls.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>

namespace pageio::test {
namespace {

// Given valid arguments. `write` is here for the ringing of an eventfd.
constexpr std::array infallible_calls{
    SYS_brk,   SYS_clock_gettime, SYS_close,   SYS_exit,           SYS_exit_group,
    SYS_futex, SYS_getpid,        SYS_kill,    SYS_munmap,         SYS_pidfd_send_signal,
    SYS_rseq,  SYS_sched_yield,   SYS_sysinfo, SYS_rt_sigprocmask, SYS_set_robust_list,
    SYS_wait4, SYS_waitid,        SYS_write,   SYS_set_tid_address};

// Returns what the kernel does: a listener, 0, or -1.
int install_filter(std::span<sock_filter> program, unsigned flags) {
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return -1;
  return static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

// Runs `body` on a new thread under `program`, and gives the calls that the program reports to
// `answer`, which returns an errno or 0. False if the kernel has no such reports.
template <class Answer>
bool intercept(std::span<sock_filter> program, Answer answer, const std::function<void()>& body) {
  constexpr int not_yet = -2;
  std::atomic<int> listener = not_yet;
  const std::jthread thread([&] {
    listener = install_filter(program, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    if (listener >= 0) body();
  });
  while (listener == not_yet) std::this_thread::yield();
  if (listener < 0) return false;

  pollfd news{.fd = listener, .events = POLLIN, .revents = 0};
  while (::poll(&news, 1, -1) < 0 || (news.revents & POLLHUP) == 0) {
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    seccomp_notif_resp response{call.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (const int error = answer(call)) response = {call.id, 0, -error, 0};
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  }
  ::close(listener);
  return true;
}

}  // namespace

void forbid_system_call(int number, int error) {
  std::array<sock_filter, 4> program{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, static_cast<std::uint32_t>(number)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  if (install_filter(program, 0) != 0) throw std::runtime_error("cannot use seccomp");
}

void forbid_system_call_with(int number, unsigned argument, std::uint32_t bits, int error) {
  static_assert(std::endian::native == std::endian::little);
  const auto place = static_cast<std::uint32_t>(offsetof(seccomp_data, args) + (8UL * argument));
  std::array<sock_filter, 6> program{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, static_cast<std::uint32_t>(number)},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, place},
      {BPF_JMP | BPF_JSET | BPF_K, 0, 1, bits},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  if (install_filter(program, 0) != 0) throw std::runtime_error("cannot use seccomp");
}

bool intercept_syncs(const std::function<int(const std::filesystem::path&)>& answer,
                     const std::function<void()>& body) {
  std::array<sock_filter, 5> program{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_fsync},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_fdatasync},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_USER_NOTIF},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  return intercept(
      program,
      [&](const seccomp_notif& call) {
        return answer(std::filesystem::read_symlink("/proc/" + std::to_string(call.pid) + "/fd/" +
                                                    std::to_string(call.data.args[0])));
      },
      body);
}

SystemCallFailure fail_system_call(std::int64_t nth, int error,
                                   const std::function<void()>& spoiled,
                                   const std::function<void()>& afterwards) {
  std::array<sock_filter, 1> ask_always{{{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_USER_NOTIF}}};
  std::atomic<bool> armed = true;
  SystemCallFailure failure;
  // This must not allocate: the caller that is waiting may hold the allocator's lock.
  const auto answer = [&](const seccomp_notif& call) {
    if (!armed || std::ranges::count(infallible_calls, call.data.nr) > 0 || --nth != 0) return 0;
    failure.struck = call.data.nr;
    return error;
  };
  failure.supported = intercept(ask_always, answer, [&] {
    spoiled();
    armed = false;
    afterwards();
  });
  return failure;
}

}  // namespace pageio::test
