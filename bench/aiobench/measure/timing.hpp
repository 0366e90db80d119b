// Clocks, and threads that start together.
#pragma once

#include <chrono>
#include <cstddef>
#include <ctime>
#include <functional>

namespace aiobench {

using Seconds = std::chrono::duration<double>;

using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

inline Deadline now() { return std::chrono::steady_clock::now(); }

template <class Work>
Seconds time_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

Seconds cpu_time(clockid_t clock);

// Keeps the CPU busy.
void spin_for(std::chrono::nanoseconds work);

// Runs `body(index, meet)` on each of `count` threads. `at_meeting` runs whenever all have called
// `meet`. Neither may throw.
void run_together(std::size_t count, const std::function<void()>& at_meeting,
                  const std::function<void(std::size_t, const std::function<void()>&)>& body);

}  // namespace aiobench
