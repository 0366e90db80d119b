#include "os/limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#include "base/errors.hpp"

namespace pageio::os {
namespace {

// The lowest of what `limit_in(folder, is_version_2)` finds in the cgroups that `membership` lists
// for `controller`, and in their parents.
template <class LimitIn>
std::optional<std::uint64_t> lowest_limit(const std::filesystem::path& membership,
                                          const std::filesystem::path& mount,
                                          const std::string& controller, LimitIn limit_in) {
  std::optional<std::uint64_t> lowest;
  std::ifstream lines(membership);
  std::string hierarchy;
  std::string controllers;  // Empty in version 2. In version 1, a list such as "cpu,cpuacct".
  std::string group;
  while (std::getline(lines, hierarchy, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool unified = controllers.empty();
    if (!unified && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    // Strings, because libstdc++ 12 frees memory twice if it runs out while joining paths.
    const std::string top = mount.native() + '/' + (unified ? "" : controller);
    if (group == "/") group.clear();
    for (std::size_t end = group.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : group.rfind('/', end - 1)) {
      const std::optional<std::uint64_t> limit = limit_in(top + group.substr(0, end), unified);
      if (limit) lowest = std::min(*limit, lowest.value_or(*limit));
    }
  }
  return lowest;
}

// No limit is "max", or in version 1 a huge number.
std::optional<std::uint64_t> number_in(const std::string& path) {
  std::uint64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> memory_limit_in(const std::string& folder, bool unified) {
  return number_in(folder + (unified ? "/memory.max" : "/memory.limit_in_bytes"));
}

std::optional<std::uint64_t> task_limit_in(const std::string& folder, bool /*unified*/) {
  return number_in(folder + "/pids.max");
}

// No quota is "max" in version 2, and -1 in version 1.
std::optional<std::uint64_t> cpu_limit_in(const std::string& folder, bool unified) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ((quota - 1) / period) + 1;
}

}  // namespace

std::optional<std::uint64_t> cgroup_cpu_limit(const std::filesystem::path& membership,
                                              const std::filesystem::path& mount) {
  return lowest_limit(membership, mount, "cpu", cpu_limit_in);
}

std::uint64_t physical_memory_bytes() noexcept {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

std::optional<std::uint64_t> cgroup_memory_limit(const std::filesystem::path& membership,
                                                 const std::filesystem::path& mount) {
  return lowest_limit(membership, mount, "memory", memory_limit_in);
}

std::uint64_t usable_memory_bytes() {
  const std::uint64_t physical = physical_memory_bytes();
  return std::min(physical, cgroup_memory_limit().value_or(physical));
}

std::uint64_t file_size_limit() noexcept {
  rlimit limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

std::uint64_t thread_limit() {
  constexpr std::uint64_t stack_and_arena_bytes = std::uint64_t{72} << 20;  // In glibc.
  rlimit tasks{RLIM_INFINITY, RLIM_INFINITY};
  rlimit addresses = tasks;
  ::getrlimit(RLIMIT_NPROC, &tasks);
  ::getrlimit(RLIMIT_AS, &addresses);
  const auto pids = lowest_limit("/proc/self/cgroup", "/sys/fs/cgroup", "pids", task_limit_in);
  return std::min<std::uint64_t>(
      {tasks.rlim_cur, addresses.rlim_cur / stack_and_arena_bytes, pids.value_or(RLIM_INFINITY)});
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

void lift_soft_limits() noexcept {
  for (const auto resource : {RLIMIT_FSIZE, RLIMIT_NOFILE}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
}

}  // namespace pageio::os
