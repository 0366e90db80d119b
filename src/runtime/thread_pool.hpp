// Threads that run tasks which may block, for callers who must not.
//
// A few threads take the tasks in order. If none of them has taken one for a millisecond while
// others wait, they count as stalled and others take their place, up to a limit. So there are few
// threads while tasks are quick, and a few slow tasks hold up no other. Threads start when they are
// needed, and end when they have been idle for a second.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/task.hpp"

namespace pageio::detail {

// Thread-safe. Nobody waits for its threads, because one may be waiting for the caller's latch.
class ThreadPool {
 public:
  // How many tasks run at once.
  struct Limits {
    std::uint32_t while_quick;
    std::uint32_t while_stalled;
  };

  explicit ThreadPool(Limits limits);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // The task must not be in a queue.
  void add(std::shared_ptr<Task> task) noexcept;

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace pageio::detail
