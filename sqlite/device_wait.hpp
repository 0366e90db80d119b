#pragma once

#include <chrono>

namespace pageio_sqlite {

// Tells whether a read, made while it lived, had to wait for a device. No system call says that
// for every file system. A wrong answer costs only a little time.
class DeviceWait {
 public:
  [[nodiscard]] bool has_happened() const { return Clock::now() - start_ > longest_copy; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto longest_copy = std::chrono::microseconds(16);

  const Clock::time_point start_ = Clock::now();
};

}  // namespace pageio_sqlite
