// Threads that run tasks which may block, for callers who must not.
//
// A few threads take the tasks in order. If none of them has taken one for a millisecond while
// others wait, they count as stalled and others take their place. So there are few threads while
// tasks are quick, and no task waits long for a slow one or can deadlock behind it. Threads start
// when they are needed, and end when they have been idle for a second.
#pragma once

#include <pageio/result.hpp>

#include <cstdint>
#include <memory>

namespace pageio::detail {

class Task {
 public:
  virtual ~Task() = default;

  // Neither may throw.
  virtual void run() = 0;

  // In place of `run`, if the thread that it needs cannot start.
  virtual void fail(const Error& error) = 0;

 private:
  friend class ThreadPool;

  std::shared_ptr<Task> next_in_line_;  // So that adding a task needs no memory.
};

// Thread-safe. Nobody waits for its threads, because one may be waiting for the caller's latch.
class ThreadPool {
 public:
  explicit ThreadPool(std::uint32_t size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // The task must not be waiting already, for this thread pool or another. It does not throw.
  void add(std::shared_ptr<Task> task);

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace pageio::detail
