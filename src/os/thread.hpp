// Threads that signals leave alone, and the CPUs that they may use.
#pragma once

#include <pageio/result.hpp>

#include <cstdint>
#include <functional>

#include "os/primitives.hpp"

namespace pageio::os {

// A thread with all signals blocked, so that the host's handlers never run on it.
Result<Thread> start_thread(const char* name, std::function<void()> body);

// The CPUs that this thread may run on, or the cgroup's quota if that is lower.
std::uint32_t usable_cpus();

}  // namespace pageio::os
