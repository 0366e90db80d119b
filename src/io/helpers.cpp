#include "io/helpers.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <utility>

#include "base/errors.hpp"
#include "base/scope_exit.hpp"
#include "os/lock.hpp"
#include "os/thread.hpp"

namespace pageio::detail {

class Helpers::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Result<void> add(Work kind, std::function<void()> task) {
    std::list<std::function<void()>> own;  // A task that is refused is destroyed without the lock.
    own.push_back(std::move(task));
    const os::Lock lock(mutex_);
    Queue& queue = queues_[static_cast<std::size_t>(kind)];
    if (queue.is_closed) return Error(Errc::closed);
    queue.tasks.splice(queue.tasks.end(), own);
    changed_.notify_one();
    // At a limit on threads, a task can wait for one that does the same kind of work.
    Result<void> started = start_thread_if_needed();
    if (started || queue.running > 0 || free_threads_ > 0) return {};
    own.splice(own.end(), queue.tasks, std::prev(queue.tasks.end()));
    return started;
  }

  void finish(Work kind) {
    const os::Lock lock(mutex_);
    Queue& queue = queues_[static_cast<std::size_t>(kind)];
    queue.is_closed = true;
    while (queue.running > (queue_of_this_thread == &queue ? 1U : 0U) || !queue.tasks.empty())
      task_ended_.wait(mutex_);
  }

  void end() {
    const os::Lock lock(mutex_);
    is_ending_ = true;
    changed_.notify_all();
  }

 private:
  struct Queue {
    [[nodiscard]] std::size_t runnable() const { return std::min(tasks.size(), limit - running); }

    std::size_t limit;
    std::size_t running = 0;
    bool is_closed = false;
    std::list<std::function<void()>> tasks{};
  };

  // NOLINTNEXTLINE(bugprone-exception-escape): the Result is checked before it is read.
  Result<void> start_thread_if_needed() noexcept REQUIRES(mutex_) {
    std::size_t runnable = 0;
    for (const Queue& queue : queues_) runnable += queue.runnable();
    if (runnable <= free_threads_) return {};
    auto thread = or_out_of_memory([&] {
      return os::start_thread("pageio-helper", [self = shared_from_this()] { self->serve(); });
    });
    if (!thread) return thread.error();
    thread->detach();
    ++free_threads_;
    return {};
  }

  void serve() {
    const os::Lock lock(mutex_);
    const ScopeExit leave([&] {
      mutex_.assert_held();
      --free_threads_;
      (void)start_thread_if_needed();  // A task may have exited this one.
    });
    for (bool stays = true;;) {
      auto* const next =
          std::ranges::find_if(queues_, [](auto& each) { return each.runnable() > 0; });
      if (next != queues_.end()) {
        run_first_of(*next);
        stays = true;
      } else if (stays && !is_ending_) {
        stays = changed_.wait_until(mutex_, os::Clock::now() + std::chrono::seconds(1));
      } else {
        return;
      }
    }
  }

  void run_first_of(Queue& queue) REQUIRES(mutex_) {
    --free_threads_;
    ++queue.running;
    queue_of_this_thread = &queue;
    const ScopeExit count_its_end([&] {
      queue_of_this_thread = nullptr;
      mutex_.assert_held();
      ++free_threads_;
      --queue.running;
      task_ended_.notify_all();
    });
    std::list<std::function<void()>> taken;
    taken.splice(taken.end(), queue.tasks, queue.tasks.begin());
    const os::Unlock unlocked(mutex_);
    std::exchange(taken.front(), nullptr)();  // Its end may destroy the pool, and these helpers.
  }

  static inline thread_local const Queue* queue_of_this_thread = nullptr;

  os::Mutex mutex_{os::LockRank::helpers};
  os::CondVar changed_;
  os::CondVar task_ended_;
  // By Work.
  std::array<Queue, 8> queues_ GUARDED_BY(mutex_){{{32}, {32}, {32}, {8}, {16}, {64}, {8}, {1}}};
  std::size_t free_threads_ GUARDED_BY(mutex_) = 0;
  bool is_ending_ GUARDED_BY(mutex_) = false;
};

Helpers::Helpers() : shared_(std::make_shared<Shared>()) {}
Helpers::~Helpers() { shared_->end(); }

Result<void> Helpers::add_task(Work kind, std::function<void()> task) {
  return shared_->add(kind, std::move(task));
}

void Helpers::finish(Work kind) { shared_->finish(kind); }

}  // namespace pageio::detail
