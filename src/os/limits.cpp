#include "os/limits.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace pageio::os {

std::uint32_t usable_cpus() noexcept {
  cpu_set_t set;
  if (::sched_getaffinity(0, sizeof set, &set) != 0) return CPU_SETSIZE;  // It has even more.
  return static_cast<std::uint32_t>(CPU_COUNT(&set));
}

std::uint64_t physical_memory_bytes() noexcept {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

std::optional<std::uint64_t> cgroup_memory_limit(const std::filesystem::path& membership,
                                                 const std::filesystem::path& mount) {
  std::optional<std::uint64_t> lowest;
  std::ifstream lines(membership);
  std::string hierarchy;
  std::string controllers;
  std::string group;
  while (std::getline(lines, hierarchy, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool unified = controllers.empty();
    if (!unified && controllers != "memory") continue;
    // Strings, because libstdc++ 12 frees memory twice if it runs out while joining paths.
    for (std::size_t end = group.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : group.rfind('/', end - 1)) {
      std::ifstream file(mount.native() + '/' + controllers + group.substr(0, end) +
                         (unified ? "/memory.max" : "/memory.limit_in_bytes"));
      // No limit is "max" in v2, and a huge number in v1.
      if (std::uint64_t limit = 0; file >> limit) lowest = std::min(limit, lowest.value_or(limit));
    }
  }
  return lowest;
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

void lift_soft_limits() noexcept {
  for (const auto resource : {RLIMIT_FSIZE, RLIMIT_NOFILE}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
}

}  // namespace pageio::os
