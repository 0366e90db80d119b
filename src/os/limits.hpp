// What the machine, the cgroup and the resource limits allow this process.
#pragma once

#include <pageio/error.hpp>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace pageio::os {

// The lowest CPU quota on the cgroups (v1 or v2) that `membership` lists, and on their parents, in
// CPUs and rounded up.
std::optional<std::uint64_t> cgroup_cpu_limit(
    const std::filesystem::path& membership = "/proc/self/cgroup",
    const std::filesystem::path& mount = "/sys/fs/cgroup");

std::uint64_t physical_memory_bytes() noexcept;

// The lowest memory limit on the cgroups (v1 or v2) that `membership` lists, and on their parents.
std::optional<std::uint64_t> cgroup_memory_limit(
    const std::filesystem::path& membership = "/proc/self/cgroup",
    const std::filesystem::path& mount = "/sys/fs/cgroup");

// The lower of those two.
std::uint64_t usable_memory_bytes();

// RLIMIT_FSIZE. Ask first, because passing it raises SIGXFSZ.
std::uint64_t file_size_limit() noexcept;

// How many threads RLIMIT_NPROC, RLIMIT_AS and the cgroup's pids.max allow in all.
std::uint64_t thread_limit();

// For a thread or a process that could not start. It names the limit that is the likely cause.
Error start_error(int number, const char* operation, std::string path = {});

// Raises the soft limits on file size and descriptors to the hard ones.
void lift_soft_limits() noexcept;

}  // namespace pageio::os
