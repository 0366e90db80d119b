#include "aiobench/measure/timing.hpp"

#include <barrier>
#include <system_error>
#include <thread>
#include <vector>

namespace aiobench {

Seconds cpu_time(clockid_t clock) {
  timespec time{};
  (void)::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void spin_for(std::chrono::nanoseconds work) {
  if (work.count() == 0) return;
  const auto end = std::chrono::steady_clock::now() + work;
  while (std::chrono::steady_clock::now() < end) {
  }
}

void run_together(std::size_t count, const std::function<void()>& at_meeting,
                  const std::function<void(std::size_t, const std::function<void()>&)>& body) {
  std::barrier meeting(static_cast<std::ptrdiff_t>(count), [&]() noexcept { at_meeting(); });
  std::vector<std::jthread> threads;
  try {
    for (std::size_t index = 0; index < count; ++index) {
      threads.emplace_back([&, index] { body(index, [&] { meeting.arrive_and_wait(); }); });
    }
  } catch (const std::system_error& error) {
    for (std::size_t i = threads.size(); i < count; ++i) meeting.arrive_and_drop();
    throw std::system_error(error.code(), "cannot start a thread for each client");
  }
}

}  // namespace aiobench
