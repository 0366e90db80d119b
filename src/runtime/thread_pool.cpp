#include "runtime/thread_pool.hpp"

#include <chrono>
#include <utility>

#include "base/errors.hpp"
#include "os/lock.hpp"
#include "os/thread.hpp"

namespace pageio::detail {
namespace {

constexpr auto stall_time = std::chrono::milliseconds(1);
constexpr auto idle_time = std::chrono::seconds(1);

}  // namespace

class ThreadPool::Shared : public std::enable_shared_from_this<Shared> {
 public:
  explicit Shared(Limits limits) : limits_(limits) {}

  void add(std::shared_ptr<Task> task) {
    const os::Lock lock(mutex_);
    tasks_.push(std::move(task));
    get_thread_or_fail_tasks();
  }

  void shut_down() {
    const os::Lock lock(mutex_);
    ending_ = true;
    called_.notify_all();
  }

 private:
  // To run a task, or to watch those who run them.
  [[nodiscard]] bool needs_thread() const REQUIRES(mutex_) {
    return !tasks_.empty() && unfinished_ < limits_.while_stalled &&
           (running_ < limits_.while_quick || !watched_);
  }

  // At a limit on threads, tasks wait for those that there are. But a lack of memory can strike at
  // any moment, and must not leave a task behind one that is blocked.
  //
  // A task that fails may add the next, and so on for thousands. Those are left to the loop that is
  // running, or the stack would overflow.
  void get_thread_or_fail_tasks() REQUIRES(mutex_) {
    for (;;) {
      const Result<void> started = wake_or_start_thread();
      if (started || (threads_ > 0 && started.error().code() != Errc::out_of_memory)) return;
      if (std::exchange(is_failing_tasks_, true)) return;
      {
        TaskQueue stranded = std::exchange(tasks_, {});
        const os::Unlock unlocked(mutex_);
        while (const std::shared_ptr<Task> task = stranded.pop()) task->fail(started.error());
      }
      is_failing_tasks_ = false;
    }
  }

  Result<void> wake_or_start_thread() REQUIRES(mutex_) {
    if (thread_is_coming_ || !needs_thread()) return {};
    if (idle_ > 0) {
      called_.notify_one();
    } else {
      auto thread = or_out_of_memory([&] {
        return os::start_thread("pageio-async", [self = shared_from_this()] { self->work(); });
      });
      if (!thread) return thread.error();
      thread->detach();
      ++threads_;
    }
    thread_is_coming_ = true;
    return {};
  }

  void work() {
    const os::Lock lock(mutex_);
    thread_is_coming_ = false;
    for (bool stays = true; stays || needs_thread();) {
      stays = !ending_;
      if (!needs_thread()) {
        ++idle_;
        stays = stays && called_.wait_until(mutex_, os::Clock::now() + idle_time);
        --idle_;
        thread_is_coming_ = false;
      } else if (running_ < limits_.while_quick) {
        run_next();
      } else {
        watch();
      }
    }
    --threads_;
  }

  void run_next() REQUIRES(mutex_) {
    std::shared_ptr<Task> task = tasks_.pop();
    ++unfinished_;
    ++taken_;
    ++running_;
    const std::uint64_t stalls = stalls_;
    get_thread_or_fail_tasks();
    {
      const os::Unlock unlocked(mutex_);
      task->run();
      task.reset();  // Which may destroy the buffer pool, and with it this thread pool.
    }
    --unfinished_;
    if (stalls == stalls_) --running_;
  }

  void watch() REQUIRES(mutex_) {
    const std::uint64_t taken = taken_;
    watched_ = true;
    {
      const os::Unlock unlocked(mutex_);
      os::sleep_for(stall_time);
    }
    watched_ = false;
    if (taken != taken_) return;
    ++stalls_;
    running_ = 0;
  }

  const Limits limits_;
  os::Mutex mutex_{os::LockRank::thread_pool};
  os::CondVar called_;
  TaskQueue tasks_ GUARDED_BY(mutex_);
  std::uint32_t threads_ GUARDED_BY(mutex_) = 0;
  std::uint32_t idle_ GUARDED_BY(mutex_) = 0;
  std::uint32_t unfinished_ GUARDED_BY(mutex_) = 0;  // Tasks that have begun.
  std::uint32_t running_ GUARDED_BY(mutex_) = 0;     // Those that began since the last stall.
  std::uint64_t taken_ GUARDED_BY(mutex_) = 0;
  std::uint64_t stalls_ GUARDED_BY(mutex_) = 0;
  bool watched_ GUARDED_BY(mutex_) = false;
  bool thread_is_coming_ GUARDED_BY(mutex_) = false;  // A thread is on its way.
  bool is_failing_tasks_ GUARDED_BY(mutex_) = false;
  bool ending_ GUARDED_BY(mutex_) = false;
};

ThreadPool::ThreadPool(Limits limits) : shared_(std::make_shared<Shared>(limits)) {}
ThreadPool::~ThreadPool() { shared_->shut_down(); }

// The task may be the last owner of the buffer pool, and so of this object.
// NOLINTNEXTLINE(bugprone-exception-escape): `shared_` owns it, so shared_from_this works.
void ThreadPool::add(std::shared_ptr<Task> task) noexcept {
  std::shared_ptr(shared_)->add(std::move(task));
}

}  // namespace pageio::detail
