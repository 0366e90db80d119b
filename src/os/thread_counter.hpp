// A counter to which each thread adds in memory of its own, without an atomic instruction.
//
// Every thread that counts has a table, in `this_thread_counts`, and each counter has the same
// place in all of them. A table is never freed or cleared: a later thread takes it over.
#pragma once

#include <cstdint>
#include <optional>

namespace pageio::os {

// Thread-safe. It takes no lock, so a fork at any moment leaves it usable.
class ThreadCounter {
 public:
  // Gives the calling thread a table, unless it has one. False if there is no memory.
  static bool prepare_this_thread() noexcept;

  ThreadCounter() noexcept;
  ThreadCounter(const ThreadCounter&) = delete;
  ThreadCounter& operator=(const ThreadCounter&) = delete;
  ~ThreadCounter();

  // None if the process had 65,536 counters already.
  [[nodiscard]] std::optional<std::uint32_t> place() const { return place_; }
  [[nodiscard]] std::uint64_t total() const;

 private:
  const std::optional<std::uint32_t> place_;
  std::uint64_t inherited_ = 0;  // From the counters that had the place before.
};

}  // namespace pageio::os
