// Makes system calls fail, with seccomp.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

namespace pageio::test {

// Makes a system call fail with `error` from now on, in this thread and whatever it starts.
void forbid_system_call(int number, int error);

// The same for the calls that have any of `bits` in the low half of that argument, counted from 0.
void forbid_system_call_with(int number, unsigned argument, std::uint32_t bits, int error);

// Runs `body` on a new thread. Whenever that, or a thread or process that it started, calls fsync
// or fdatasync, `answer(path)` is called first. It gives an errno, or 0 to let the call go ahead.
// Returns when all of those have ended; false if this kernel cannot do it.
bool intercept_syncs(const std::function<int(const std::filesystem::path&)>& answer,
                     const std::function<void()>& body);

struct SystemCallFailure {
  bool supported = true;  // By this kernel.
  int struck = -1;        // The number of the call that failed, if there was an nth.
};

// Runs `spoiled` and then `afterwards` on a new thread. Of the system calls that can fail and are
// made during `spoiled`, by it or the threads and processes that it starts, the nth gives `error`.
// Returns when all of those have ended.
SystemCallFailure fail_system_call(std::int64_t nth, int error,
                                   const std::function<void()>& spoiled,
                                   const std::function<void()>& afterwards);

}  // namespace pageio::test
