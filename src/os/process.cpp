#include "os/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <ctime>
#include <fstream>
#include <string>

#include "base/errors.hpp"
#include "os/limits.hpp"
#include "os/memory.hpp"

namespace pageio::os {
namespace {

using detail::text;

// Linux 5.4's P_PIDFD, which glibc 2.34 lacks.
constexpr auto by_pidfd = static_cast<idtype_t>(3);

// Returns an errno, or 0.
int start(pid_t& id, const Executable& program, int channel) {
  constexpr int program_descriptor = Process::channel_descriptor + 1;
  const std::string by_descriptor = text("/proc/self/fd/", program_descriptor);
  std::string name = program.path;
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  int error = 0;
  const auto step = [&error](int result) { error = error != 0 ? error : result; };

  // By way of 0 and 1, which are never ours, so that neither overwrites the other.
  step(::posix_spawn_file_actions_adddup2(&actions, channel, 0));
  step(::posix_spawn_file_actions_adddup2(&actions, program.descriptor.get(), 1));
  step(::posix_spawn_file_actions_adddup2(&actions, 0, Process::channel_descriptor));
  step(::posix_spawn_file_actions_adddup2(&actions, 1, program_descriptor));
  step(::posix_spawn_file_actions_addclosefrom_np(&actions, program_descriptor + 1));
  step(::posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDWR, 0));
  step(::posix_spawn_file_actions_adddup2(&actions, 0, 1));

  sigset_t all;
  ::sigfillset(&all);
  step(::posix_spawnattr_setsigmask(&attributes, &all));
  step(::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK));

  if (error == 0) {
    const std::array<char*, 2> arguments{name.data(), nullptr};
    error =
        ::posix_spawn(&id, by_descriptor.c_str(), &actions, &attributes, arguments.data(), environ);
  }
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Result<Executable> Executable::open(const std::filesystem::path& path) {
  const std::string name = path;
  auto descriptor = Descriptor::adopt(::open(name.c_str(), O_PATH | O_CLOEXEC), "open", name);
  if (!descriptor) return descriptor.error();
  return Executable{.path = path, .descriptor = *std::move(descriptor)};
}

bool Executable::has_trusted_owner() const {
  struct stat own{};
  struct stat program{};
  if (::fstat(descriptor.get(), &own) != 0) return false;
  return own.st_uid == 0 || own.st_uid == ::geteuid() ||
         (::stat("/proc/self/exe", &program) == 0 && own.st_uid == program.st_uid);
}

std::string program_path() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown);
}

// The name by which it was loaded may be relative to a directory that the host has since left.
std::string shared_library_folder() {
  static const char in_this_object = 0;
  Dl_info ignored{};
  link_map* object = nullptr;
  ::dladdr1(&in_this_object, &ignored, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::array<char, PATH_MAX> folder{};
  if (object == nullptr || object->l_name[0] == '\0' ||
      ::dlinfo(object, RTLD_DI_ORIGIN, folder.data()) != 0)
    return {};
  return text(folder.data(), '/');
}

Rights Rights::of_this_thread() noexcept {
  Rights now{.other_group_count = ::getgroups(0, nullptr),
             .no_new_privileges = ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
             .seccomp_mode = ::prctl(PR_GET_SECCOMP),
             .dumpable = ::prctl(PR_GET_DUMPABLE)};
  ::getresuid(now.users.data(), &now.users[1], &now.users[2]);
  ::getresgid(now.groups.data(), &now.groups[1], &now.groups[2]);
  if (::getgroups(now.other_groups.size(), now.other_groups.data()) < 0) now.other_groups = {};
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  ::syscall(SYS_capget, &header, now.capabilities.data());
  return now;
}

Result<std::unique_ptr<Process>> Process::spawn(const Executable& program, int channel) {
  auto process = std::make_unique<Process>();  // First, so that no failure can leave it running.
  pid_t id = 0;
  if (const int error = start(id, program, channel)) {
    // posix_spawn maps a stack for the child.
    if (error == ENOMEM) return mapping_error(error, "start a worker");
    return start_error(error, "start", program.path);
  }
  const auto handle = static_cast<int>(::syscall(SYS_pidfd_open, id, 0));
  if (handle >= 0 || errno != ESRCH) process->id_ = id;  // Else it died, and was reaped.
  // Signal 0 only shows whether the process could be killed through its pidfd.
  if ((handle < 0 || ::syscall(SYS_pidfd_send_signal, handle, 0, nullptr, 0) != 0) &&
      (errno == ENOSYS || errno == EPERM)) {
    const std::error_code code = detail::errno_code(errno);
    if (handle >= 0) ::close(handle);
    return detail::explained(code, "watch a process", "pidfds are missing here (", code.message(),
                             "; valgrind and some seccomp profiles hide them), so worker processes "
                             "cannot be watched: set IoOptions::worker_threads");
  }
  auto adopted = Descriptor::adopt(handle, "watch a process");
  if (!adopted) return adopted.error();
  process->handle_ = *std::move(adopted);
  return process;
}

Process::~Process() {
  if (handle_) {
    kill();
    siginfo_t ignored{};  // If the host reaps it, this fails, but only once it is dead.
    retry_interrupted(
        [&] { return ::waitid(by_pidfd, static_cast<id_t>(handle_.get()), &ignored, WEXITED); });
  } else if (id_ > 0) {
    ::kill(id_, SIGKILL);
    retry_interrupted([&] { return ::waitpid(id_, nullptr, 0); });
  }
}

void Process::kill() const noexcept {
  ::syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0);
}

bool Process::is_stopped() const noexcept try {
  siginfo_t report{};
  ::waitid(by_pidfd, static_cast<id_t>(handle_.get()), &report, WSTOPPED | WNOHANG | WNOWAIT);
  if (report.si_pid != 0) return true;
  // That misses a debugger's stop and one that the host was told of. This needs a free descriptor.
  std::string line;  // "id (name) state ..."
  std::getline(std::ifstream(text("/proc/", id_, "/stat")), line);
  const std::size_t name_end = line.rfind(") ");
  return name_end != std::string::npos && (line[name_end + 2] == 'T' || line[name_end + 2] == 't');
} catch (const std::bad_alloc&) {
  return false;  // The next inspection asks again.
}

std::chrono::nanoseconds Process::cpu_time() const noexcept {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(id_, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return {};
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace pageio::os
