// Work for a helper thread, and queues of it that need no memory.
#pragma once

#include <pageio/result.hpp>

#include <memory>
#include <utility>

namespace pageio::detail {

class Task {
 public:
  virtual ~Task() = default;

  // Neither may throw.
  virtual void run() = 0;

  // In place of `run`, if the thread that it needs cannot start.
  virtual void fail(const Error& error) = 0;

 private:
  friend class TaskQueue;

  std::shared_ptr<Task> next_in_line_;
};

// First in, first out. A task can be in one queue at a time. Not thread-safe.
class TaskQueue {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }

  void push(std::shared_ptr<Task> task) {
    std::shared_ptr<Task>& end = empty() ? first_ : last_->next_in_line_;
    last_ = task.get();
    end = std::move(task);
  }

  // Null if the queue is empty.
  std::shared_ptr<Task> pop() {
    return empty() ? nullptr : std::exchange(first_, std::move(first_->next_in_line_));
  }

 private:
  std::shared_ptr<Task> first_;
  Task* last_ = nullptr;  // If there is a first.
};

}  // namespace pageio::detail
